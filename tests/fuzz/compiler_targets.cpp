// No compiler runs: an input is what one would have printed, and the files that it would have left.

#include "shared/base/json.hpp"
#include "shared/kernels/compiler.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/unit/played_compiler.hpp"

namespace fleet::fuzz {
namespace {

constexpr const char* kNvccSeed = R"(Cuda compilation tools, release 12.4, V12.4.1
ptxas info    : Compiling entry function 'k' for 'sm_90a'
    8 bytes stack frame, 4 bytes spill stores, 4 bytes spill loads
    0 bytes stack frame, 4 bytes spill stores, 4 bytes spill loads
ptxas info    : Used 32 registers, 16 bytes smem
k.cu(3): error: x; Unsupported gpu architecture
)"
                                  "\f"
                                  R"(.func (.param .b32 result) f(
{
.callprototype // indirect
}
.visible .entry k(
.param .u64 k_param_0,
.param .align 64 .b8 k_param_1[128]
)
{
.loc 1 2
call f;
}
.section .debug_str
)";

constexpr const char* kHipccSeed =
    R"({"amdhsa.kernels": [{".name": "k", ".vgpr_count": 8, ".vgpr_spill_count": 1,
".sgpr_spill_count": 2, ".private_segment_fixed_size": 16,
".args": [{".value_kind": "global_buffer", ".size": 8}, {".value_kind": "hidden_x"}]}]})"
    "\ff: ; @f\n\tstore v0 ; 4-byte Folded Spill\n\tstore v1 ; 8-byte Folded Spill\n.Lfunc_end0:\n"
    "k: ; @k\n\ts_swappc_b64\n.Lfunc_end1:\n.amdgpu_metadata\n";

constexpr const char* kOclocSeed =
    "warning: kernel k compiled SIMD16 and spilled around 12\n\f"
    R"(kernels:
  - name: k
    execution_env: {grf_count: 128, slm_size: 64}
    per_thread_memory_buffers: [{size: 256}, {size: 4}]
kernels_misc_info:
  - name: k
    args_info: [{type_name: "float*;8", address_qualifier: __global}]
)";

bool check_compiler(const Compiler& compiler, const std::string& printed, const Variables& products) {
  static PlayedCompiler played;
  require(find_version(printed).find('\n') == std::string::npos, "a version is one line");
  require(!unless_refused<BuildFailure>([&] { return played.compile(compiler, printed, {}, 1); }),
          "a compiler that fails gives no module");
  const auto module = unless_refused<BuildFailure>([&] { return played.compile(compiler, printed, products); });
  if (!module) return false;
  for (const CompiledFunction& function : module->functions) {
    const Resources& used = function.resources;
    for (const auto& count : {used.registers, used.spills, used.local_memory, used.shared_memory})
      require(count.value_or(0) >= 0, "no resource is negative, which would pass any limit");
  }
  return !module->functions.empty();
}

bool fuzz_nvcc(const std::string& input) {
  const auto [printed, ptx] = two_parts(input);
  return check_compiler(nvcc(), printed, {{"image.cubin", ""}, {"k.ptx", ptx}});
}

/// Metadata in JSON, which mutates well, is packed. Anything else is the code object itself.
bool fuzz_hipcc(const std::string& input) {
  const auto parts = two_parts(input);
  const auto metadata = unless_refused([&] { return parse_json(parts.first); });
  std::string packed;
  if (metadata) Json::to_msgpack(*metadata, packed);
  return check_compiler(
      hipcc(), "", {{"image.hsaco", metadata ? code_object_with(packed) : parts.first}, {"image.s", parts.second}});
}

bool fuzz_ocloc(const std::string& input) {
  const auto [printed, info] = two_parts(input);
  return check_compiler(ocloc(), printed, {{"image", elf_with(".ze_info", info)}});
}

}  // namespace

Targets compiler_targets() {
  return {{"nvcc", fuzz_nvcc, {kNvccSeed}},
          {"hipcc",
           fuzz_hipcc,
           {kHipccSeed, code_object_with("\x81\xAE"
                                         "amdhsa.kernels\x91\x81\xA5.name\xA1k")}},
          {"ocloc", fuzz_ocloc, {kOclocSeed}}};
}

}  // namespace fleet::fuzz
