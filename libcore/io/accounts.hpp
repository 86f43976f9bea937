#pragma once

#include <cstdint>
#include <string>

namespace sf {

/// The name on this machine, or else the number. Safe to use from several threads.
std::string user_name(uint32_t uid);
std::string group_name(uint32_t gid);
/// Takes a name or a number. Throws UsageError.
uint32_t parse_user(const std::string& text);
std::string host_name();

}  // namespace sf
