#pragma once

namespace fleet {

const char* version();

}  // namespace fleet
