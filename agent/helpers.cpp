#include "agent/helpers.hpp"

#include <iostream>

#include "agent/devices/discovery.hpp"
#include "agent/devices/opencl/compile.hpp"
#include "agent/devices/self_test.hpp"
#include "agent/runner/native/server.hpp"
#include "agent/system/keeper.hpp"
#include "shared/base/json.hpp"

namespace fleet {

std::optional<int> run_helper(int argc, char** argv) {
  if (argc < 3) return std::nullopt;
  const std::string_view flag = argv[1];
  const Strings arguments(argv + 2, argv + argc);
  if (flag == kKeeperFlag) return run_keeper(argv + 2);
  if (flag == kSweeperFlag) return run_sweeper(std::stoi(arguments.at(0)), arguments.at(1));
  if (flag == message::kKernelRunnerFlag)
    return serve_kernel(parse_json(arguments.at(0)).get<message::Start>(), std::stoi(arguments.at(1)),
                        std::stoi(arguments.at(2)));
  if (flag == kSelfTestFlag) return static_cast<int>(run_self_test(parse_json(arguments.front()).get<Device>()));
  if (flag == "--discover") {
    std::cout << '\n' << dump_json(discover_through(parse_name<Api>("API", arguments.front()))) << '\n';
    return 0;
  }
  if (flag != "--compile-opencl") return std::nullopt;
#ifdef FLEET_HAVE_OPENCL
  return compile_opencl(arguments);
#else
  std::cout << "error: this build left the opencl back end out\n";
  return 127;
#endif
}

}  // namespace fleet
