# The build step behind fleet_embed().
set(entries "")
foreach(path IN LISTS FILES)
  get_filename_component(name "${path}" NAME)
  file(READ "${path}" text)
  string(APPEND entries "    {\"${name}\", R\"embedded(${text})embedded\"sv},\n")
endforeach()

file(WRITE "${OUTPUT}" "#include \"shared/base/embedded.hpp\"
namespace fleet::embedded {
std::span<const EmbeddedFile> ${FUNCTION}() {
  using namespace std::literals;
  static constexpr EmbeddedFile files[] = {
${entries}  };
  return files;
}
}
")
