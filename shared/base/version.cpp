#include "shared/base/version.hpp"

namespace fleet {

const char* version() {
  return FLEET_VERSION;
}

}  // namespace fleet
