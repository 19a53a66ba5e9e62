// Linked into each program of a sanitized build. The options are compiled in, since the agent gives the processes that
// it starts an environment of their own.

#include <dlfcn.h>

#include <csignal>
#include <string_view>

#define FLEET_COMMON_OPTIONS "log_path='" FLEET_REPORTS "/report':log_exe_name=1:handle_abort=1:print_suppressions=0"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" const char* __asan_default_options() {
  return FLEET_COMMON_OPTIONS ":check_initialization_order=1";
}

/// libpqxx 6 drops the result of the statement during which a connection is lost: about 2 kB each time.
/// What a GPU's runtime hands out goes with its process, and the doubles and PoCL take that from the heap.
extern "C" const char* __lsan_default_suppressions() {
  return "leak:PQmakeEmptyPGresult\nleak:libamdhip64.so\nleak:libcuda.so\nleak:libze_loader.so\nleak:libpocl.so\n";
}

extern "C" const char* __ubsan_default_options() {
  return FLEET_COMMON_OPTIONS ":print_stacktrace=1";
}

extern "C" const char* __tsan_default_options() {
  return FLEET_COMMON_OPTIONS ":second_deadlock_stack=1";
}

extern "C" void* __interceptor_dlopen(const char* file, int mode);

/// Intel's drivers ask for RTLD_DEEPBIND, for which a sanitizer ends the process.
extern "C" void* dlopen(const char* file, int mode) noexcept {
  return __interceptor_dlopen(file, mode & ~RTLD_DEEPBIND);
}
// NOLINTEND(readability-identifier-naming)

namespace {

/// Tests run kernels that crash, and the agent must see the signal that it would see in an ordinary build.
[[gnu::constructor]] void let_kernels_crash(int argc, char** argv) {
  if (argc < 2 || std::string_view(argv[1]) != "--run-kernels") return;
  for (const int signal : {SIGABRT, SIGBUS, SIGFPE, SIGSEGV}) std::signal(signal, SIG_DFL);
}

}  // namespace
