#include "mount/overlay.hpp"

namespace sf {

Node Overlay::node_of(Entry packed) const {
  if (const auto pending = nodes_.find(packed.id); pending != nodes_.end()) return pending->second;
  const Handle handle = packed_.handle_of(packed);
  const uint32_t names = packed_.count_names(packed);
  const Timestamp ctime = packed_.ctime_of(packed);
  return {handle, std::move(packed), names, false, ctime};
}

Node Overlay::resolve(Handle handle) const {
  if (const auto pending = nodes_.find(handle.id());
      pending != nodes_.end() && pending->second.handle.value == handle.value)
    return pending->second;
  Entry entry = packed_.resolve(handle);
  const uint32_t names = packed_.count_names(entry);
  const Timestamp ctime = packed_.ctime_of(entry);
  return {handle, std::move(entry), names, false, ctime};
}

std::optional<Node> Overlay::find_child(NodeId directory, std::string_view name) const {
  if (const auto named = names_.empty() ? names_.end() : names_.find({directory, std::string{name}});
      named != names_.end()) {
    return named->second ? std::optional{nodes_.at(named->second)} : std::nullopt;
  }
  std::optional<Entry> packed = packed_.find_child(directory, name);
  return packed ? std::optional{node_of(std::move(*packed))} : std::nullopt;
}

template <class Take>
void Overlay::merge_children(NodeId directory, std::string_view after, size_t limit, Detail detail,
                             Take take) const {
  auto pending = names_.upper_bound({directory, std::string{after}});
  // Takes the pending names up to `name`, or all for an empty one, and returns whether `name` was among them.
  const auto take_pending = [&](std::string_view name) {
    bool replaced = false;
    for (; limit > 0 && pending != names_.end() && pending->first.first == directory &&
           (name.empty() || pending->first.second <= name);
         ++pending) {
      replaced = pending->first.second == name;
      if (!pending->second) continue;
      take(pending->first.second, nodes_.at(pending->second).entry);
      --limit;
    }
    return replaced;
  };
  packed_.visit_children(directory, after, detail, [&](std::string_view name, const Entry& entry) {
    if (take_pending(name) || limit == 0) return limit > 0;
    take(name, entry);
    return --limit > 0;
  });
  take_pending({});
}

std::vector<Child> Overlay::children(NodeId directory, std::string_view after, size_t limit) const {
  std::vector<Child> found;
  found.reserve(limit);
  merge_children(directory, after, limit, Detail::identity, [&](std::string_view name, const Entry& entry) {
    found.push_back({std::string{name}, entry.id, entry.attributes.mode, places_.contains(entry.id)});
  });
  return found;
}

std::vector<Node> Overlay::child_nodes(NodeId directory, std::string_view after, size_t limit) const {
  std::vector<std::pair<std::string, Entry>> entries;
  merge_children(directory, after, limit, Detail::all,
                 [&](std::string_view name, const Entry& entry) { entries.emplace_back(name, entry); });
  std::vector<Node> found;
  found.reserve(entries.size());
  for (auto& [name, entry] : entries)
    found.emplace_back(node_of(std::move(entry))).entry.path = std::move(name);
  return found;
}

Overlay::Place Overlay::place_of(NodeId id) const {
  if (const auto placed = places_.find(id); placed != places_.end()) return placed->second;
  const std::optional<Entry> packed = packed_.find(id);
  const std::optional<Entry> parent = packed ? packed_.version().find(parent_of(packed->path)) : std::nullopt;
  if (!packed || !parent) throw Refusal{ESTALE};
  return {parent->id, std::string{name_of(packed->path)}};
}

std::string Overlay::path_of(NodeId id) const {
  std::string path;
  while (id != root_node) {
    if (const auto packed = has_moved_directories_ || places_.contains(id) ? std::nullopt : packed_.find(id))
      return join_path(packed->path, path);
    auto [parent, name] = place_of(id);
    path = join_path(name, path);
    // Another writer's move can close a cycle with one that is pending.
    if (path.size() > EntryPath::max_length) throw Refusal{ELOOP};
    id = parent;
  }
  return path;
}

std::vector<std::string> Overlay::names_ever_of(NodeId id) const {
  std::vector<std::string> names;
  if (const auto placed = places_.find(id); placed != places_.end()) names.push_back(placed->second.second);
  for (const Entry& version :
       packed_.version().store().read([&](Bundle& bundle) { return find_node_versions(bundle, id); }))
    names.emplace_back(name_of(version.path));
  return names;
}

uint32_t Overlay::links_of_directory(NodeId id) const {
  const std::optional<uint32_t> packed = packed_.count_subdirectories(id);
  const auto change = new_subdirectories_.find(id);
  return packed
             ? 2 + std::max<int64_t>(*packed + (change != new_subdirectories_.end() ? change->second : 0), 0)
             : 1;
}

std::set<NodeId> Overlay::pending_ids() const {
  std::set<NodeId> ids;
  for (const auto& [id, node] : nodes_) ids.insert(ids.end(), id);
  return ids;
}

void Overlay::set_name(NodeId directory, const std::string& name, NodeId id, bool moves_directory) {
  names_[{directory, name}] = id;
  if (id) places_[id] = {directory, name};
  has_moved_directories_ |= moves_directory;
}

void Overlay::clear(const std::function<bool(const Node&)>& keep) {
  std::erase_if(nodes_, [&](const auto& pending) { return !keep(pending.second); });
  names_.clear();
  places_.clear();
  new_subdirectories_.clear();
  has_moved_directories_ = false;
}

}  // namespace sf
