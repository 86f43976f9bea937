#include "mirror/evictor.hpp"

#include "base/id_set.hpp"
#include "mirror/batch.hpp"

namespace sf {

/// Whether the directory at `path`, or one above it, is another node in the new version.
bool Evictor::is_leaving(std::string_view path) {
  if (path.empty()) return false;
  if (leaving_.first != path) {
    bool leaves = false;
    for (std::string_view above = path; !above.empty() && !leaves; above = parent_of(above)) {
      const std::optional<Placed> placed = ledger_.find(above);
      leaves = placed && placed->entry.id != version_.find(above).value_or(Entry{}).id;
    }
    leaving_ = {std::string{path}, leaves};
  }
  return leaving_.second;
}

void Evictor::evict(std::vector<std::string>& paths) {
  std::vector<Departure> departures;
  IdSet<NodeId> parked;
  std::erase_if(paths, [&](const std::string& path) { return !ledger_.find(path); });
  const std::vector<std::optional<Entry>> all_wanted = version_.find_all(paths);
  for (size_t at = 0; at < paths.size(); ++at) {
    const std::string& path = paths[at];
    const std::optional<Entry>& wanted = all_wanted[at];
    guarded(observer_, path, [&] {
      const std::optional<Placed> placed = ledger_.find(path);
      if (wanted && wanted->id == placed->entry.id && wanted->type() == placed->entry.type() &&
          !is_leaving(parent_of(path)))
        return;
      const MirrorTarget::Found found = target_.look_at(path);
      if (!found.own) return give_up(path, found.status && !wanted);
      const NodeId id = placed->entry.id;
      const bool lives = version_.read(
          [&](Bundle& bundle) { return find_any_name(bundle, id, version_.txn()).has_value(); });
      const bool parks = lives && !found.is_outdated && !reserved_.lie_beneath(path) && parked.insert(id) &&
                         !target_.status_of(target_.parking_place(id));
      departures.push_back(
          {path, *found.own, SourceState::of(*found.status), parks ? target_.parking_place(id) : ""});
      if (parks) ledger_.put(target_.parking_place(id), *found.own);
    });
  }
  if (!parked.empty()) ledger_.commit();
  for (const Departure& departure : departures)
    guarded(observer_, departure.path, [&] { depart(departure); });
}

void Evictor::give_up(const std::string& path, bool is_left_over) {
  if (is_left_over) observer_.note(concat(path, ": stays, because it has been changed or replaced"));
  ledger_.erase(path);
}

void Evictor::depart(const Departure& departure) {
  const std::string& path = departure.path;
  const bool is_directory = departure.placed.entry.is_directory();
  // A user may have written to the file while the rest of the batch was looked at.
  if (const auto now = is_directory ? std::nullopt : target_.status_of(path);
      now && SourceState::of(*now) != departure.seen && !target_.look_at(path).own) {
    if (!departure.parked.empty()) ledger_.erase(departure.parked);
    return give_up(path, true);
  }
  if (!departure.parked.empty()) {
    target_.rename(path, departure.parked, false);
    target_.put_with_new_ctime(departure.parked, departure.placed);
  } else if (!target_.remove(path, is_directory) && !version_.find(path)) {
    observer_.note(concat(path, ": stays, because it holds files that the mirror did not put there"));
  }
  ledger_.erase(path);
}

}  // namespace sf
