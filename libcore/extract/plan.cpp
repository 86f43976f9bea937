#include "extract/plan.hpp"

#include "base/entry_path.hpp"
#include "io/metadata.hpp"

namespace sf {

std::string_view ExtractPlan::destination_of(std::string_view path) const {
  for (size_t count = 0; count < rules_.stripped_names; ++count) take_name(path);
  return path;
}

bool ExtractPlan::collides(const Entry& entry) {
  if (rules_.stripped_names == 0) return false;
  const std::string destination{destination_of(entry.path)};
  has_stripped_file_ |= destination.empty() && !entry.is_directory();
  const std::string owner = encode(entry.is_directory() ? NodeId{} : entry.id);
  const std::optional<std::string> earlier = owners_.find(destination);
  owners_.set(destination, owner);
  return earlier && *earlier != owner && !destination.empty();
}

bool ExtractPlan::still_has(std::string_view path, NodeId id) {
  return rules_.stripped_names == 0 || owners_.find(std::string{destination_of(path)}) == encode(id);
}

std::optional<struct stat> ExtractPlan::look_at(std::string_view destination, bool& is_blocked) {
  try {
    if (!root_) root_ = open_directory(directory_);
    tree_.forget();
    return status_at_if_exists(tree_.directory(parent_of(destination)), std::string{name_of(destination)});
  } catch (const IoError& error) {
    // Whatever else is wrong shows when the entry is written.
    is_blocked = error.code == ENOTDIR || error.code == ELOOP;
    return std::nullopt;
  }
}

bool ExtractPlan::keeps_existing(const Entry& entry) {
  if (rules_.replaces == ExtractRules::Replaces::all) return false;
  bool is_blocked = false;
  const std::optional<struct stat> existing = look_at(destination_of(entry.path), is_blocked);
  const bool is_kept = is_blocked || (existing && (rules_.replaces == ExtractRules::Replaces::nothing ||
                                                   Timestamp::from(existing->st_mtim) >= entry.mtime));
  kept_ += is_kept && !entry.is_directory() ? 1 : 0;
  return is_kept;
}

void ExtractPlan::preview(const Entry& entry,
                          const std::function<void(std::string_view, std::string_view)>& print) {
  const std::string_view destination = destination_of(entry.path);
  const bool is_taken = collides(entry);
  if (destination.empty() || (!gives_way_.empty() && is_beneath(entry.path, gives_way_))) return;
  // On disk, what it would have replaced is still in the way.
  if (!makes_way_.empty() && is_beneath(entry.path, makes_way_)) return print("add", destination);
  if (is_taken && rules_.replaces == ExtractRules::Replaces::nothing) return void(gives_way_ = entry.path);
  if (keeps_existing(entry)) return;
  bool is_blocked = false;
  const std::optional<struct stat> existing = look_at(destination, is_blocked);
  if (existing && S_ISDIR(existing->st_mode) && entry.is_directory()) return;
  if (existing && entry.is_directory()) makes_way_ = entry.path;
  print(existing || is_taken ? "replace" : "add", destination);
}

void ExtractPlan::finish() {
  if (kept_ > 0) observer_.note(concat("--existing leaves ", counted(kept_, "file"), " as on disk"));
  if (has_stripped_file_)
    observer_.note("--strip-components leaves out the files that have no more names than that");
}

}  // namespace sf
