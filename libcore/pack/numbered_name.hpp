#pragma once

#include "bundle/nodes.hpp"

namespace sf {

/// Of "PATH.1", "PATH.2" and so on, the one that `is_same` accepts, or else the one after the highest.
std::string find_numbered_name(Bundle& bundle, const std::string& path,
                               const std::function<bool(const Entry&)>& is_same = {});

}  // namespace sf
