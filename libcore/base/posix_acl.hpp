#pragma once

#include <optional>

#include "base/entry.hpp"

// POSIX access lists, in the extended attributes that Linux keeps them in. The group bits of a node that has
// one are the list's mask, and not what its group may do.

namespace sf {

inline constexpr const char* access_list_key = "system.posix_acl_access";
inline constexpr const char* default_list_key = "system.posix_acl_default";

/// A file's list as a directory needs it: whoever may read may also search.
std::string searchable_list(std::string_view list);
/// A list for a file of another owner or group, which gives those that it was made for what they had.
std::string list_naming(std::string_view list, std::optional<uint32_t> owner, std::optional<uint32_t> group);
/// Without the rights of those who may not write.
std::string list_for_writers(std::string_view list);
/// The permission bits that give nobody more than the list does, for where the list cannot be kept.
uint32_t permissions_without_list(const Attributes& attributes);

/// Call this after the permission bits have changed.
void fit_list_to_mode(Attributes& attributes);
/// Call this after the list has changed. A list that says no more than the bits is dropped.
void fit_mode_to_list(Attributes& attributes);
/// Gives a new node its directory's default list. Returns false if there is none, so that the umask counts.
bool inherit_lists(const Attributes& directory, Attributes& node);

}  // namespace sf
