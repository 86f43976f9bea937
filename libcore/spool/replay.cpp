#include "spool/replay.hpp"

#include "pack/numbered_name.hpp"

namespace sf {
namespace {

using Kind = SpoolOp::Kind;
using Name = std::pair<NodeId, std::string_view>;

Name name_given(const SpoolOp& op) {
  return {op.parent, name_of(op.entry.path)};
}
Name name_taken(const SpoolOp& op) {
  return op.kind == Kind::move ? Name{op.from_parent, name_of(op.from)} : name_given(op);
}

/// For each change, whether its node keeps to the end the name that the change gives it.
std::vector<bool> find_lasting_names(const std::vector<SpoolOp>& ops) {
  std::vector<bool> lasts(ops.size());
  std::set<std::pair<NodeId, Name>> taken_later;
  for (size_t at = ops.size(); at-- > 0;) {
    const SpoolOp& op = ops[at];
    lasts[at] = !taken_later.contains({op.entry.id, name_given(op)});
    if (op.kind == Kind::move || op.kind == Kind::remove) taken_later.emplace(op.entry.id, name_taken(op));
  }
  return lasts;
}

/// Where a node goes when it cannot have its name.
std::string stand_in_for(const std::string& path, NodeId id) {
  return join_path(parent_of(path), concat(".sfmount-", id));
}

}  // namespace

Outcomes sum_up(const std::vector<SpoolOp>& ops) {
  Outcomes nodes;
  for (const SpoolOp& op : ops) {
    NodeOutcome& node = nodes[op.entry.id];
    // A journal that was prepared for a merge that then failed creates its nodes a second time.
    if (op.kind == Kind::create) node.names_gained = 1;
    if (op.kind == Kind::link) ++node.names_gained;
    if (op.kind == Kind::remove) --node.names_gained;
    node.is_new |= op.kind == Kind::create;
    node.has_content |= op.has_content;
    if (op.kind == Kind::create || op.kind == Kind::update) node.entry = op.entry;
  }
  return nodes;
}

void SpoolReplay::play(const std::vector<SpoolOp>& ops) {
  const std::vector<bool> lasts = find_lasting_names(ops);
  const auto waits = [&](const SpoolOp& op) {
    return nodes_.at(op.entry.id).stays_out_of_the_store() || waiting_.contains(op.entry.id);
  };
  for (size_t at = 0; at < ops.size(); ++at) {
    const SpoolOp& op = ops[at];
    const SpoolOp* next = at + 1 < ops.size() ? &ops[at + 1] : nullptr;
    if (waits(op)) {
      play_on_names(op, std::nullopt);
    } else if (op.kind == Kind::remove && next != nullptr && next->kind != Kind::update &&
               name_given(*next) == name_given(op) && waits(*next) && lasts[at + 1]) {
      // Readers of the store keep the old file until the one that was renamed over it is there.
      play_on_names(ops[++at], op);
    } else {
      try {
        play_on_tree(op, lasts[at]);
      } catch (const PathError& error) {
        failures.emplace_back(op.entry.path, error.what());
        if (op.kind == Kind::link) lost_a_link_.insert(op.entry.id);
        if (nodes_.at(op.entry.id).has_content && !tree_.any_name_of(op.entry.id))
          waiting_[op.entry.id] = {{op}};
      }
    }
  }
}

void SpoolReplay::play_on_names(const SpoolOp& op, std::optional<SpoolOp> replaced) {
  if (op.kind == Kind::update) return;
  std::vector<WaitingName>& names = waiting_[op.entry.id];
  std::erase_if(names, [&](const WaitingName& known) { return name_given(known.name) == name_taken(op); });
  if (op.kind != Kind::remove) names.push_back({op, std::move(replaced)});
}

std::vector<SpoolOp> SpoolReplay::carried(const std::set<NodeId>& in_spool) {
  std::vector<SpoolOp> ops;
  for (const NodeId id : in_spool) {
    const NodeOutcome& node = nodes_.at(id);
    SpoolOp op{.entry = node.entry, .has_content = true};
    if (const auto waiting = waiting_.find(id); waiting != waiting_.end()) {
      for (const auto& [name, replaced] : waiting->second) {
        if (replaced) ops.push_back(*replaced);
        op.parent = name.parent;
        op.entry.path = path_now(name.parent, name.entry.path);
        ops.push_back(op);
        op = {.kind = Kind::link, .entry = node.entry, .from = ops.back().entry.path};
      }
    } else if (!node.content && !node.is_new && !removed_.contains(id)) {
      op.kind = Kind::update;
      if (const std::optional<Entry> current = tree_.any_name_of(id)) op.entry.path = current->path;
      ops.push_back(op);
    }
  }
  return ops;
}

// Another writer may have moved the directory. If it has removed it, the old path brings it back.
std::string SpoolReplay::path_now(NodeId parent, const std::string& path) {
  if (!parent || parent == root_node) return path;
  if (last_parent_.first != parent) {
    const std::optional<Entry> directory = locate(parent, std::string{parent_of(path)});
    if (!directory) return path;
    last_parent_ = {parent, directory->path};
  }
  return join_path(last_parent_.second, name_of(path));
}

std::optional<Entry> SpoolReplay::locate(NodeId id, const std::string& path) {
  for (const std::string& candidate : {path, stand_in_for(path, id)}) {
    if (std::optional<Entry> named = tree_.find(candidate); named && named->id == id) return named;
  }
  return tree_.any_name_of(id);
}

// Whether another writer has written the entry since the mount saw it.
bool SpoolReplay::is_newer(const Entry& current, const Entry& seen) {
  return current.born != seen.born && current.born != tree_.transaction().id();
}

bool SpoolReplay::has_other_content(const Entry& current, const Entry& seen) {
  return is_newer(current, seen) && (current.chunk != seen.chunk || current.extents != seen.extents ||
                                     current.stored_referent() != seen.stored_referent());
}

std::string SpoolReplay::step_aside(const Entry& newer) {
  std::string path = find_numbered_name(tree_.transaction().bundle(), newer.path);
  failures.emplace_back(
      newer.path,
      concat("was stored anew after a mount had changed it; the mount's version is kept as ", path));
  return path;
}

void SpoolReplay::note_replacement(const Entry& other) {
  if (!other.is_directory() && other.born != tree_.transaction().id())
    notes.push_back(concat(
        other.path, ": the mount's change replaces what another writer stored in transaction ", other.born));
}

// Gives nothing if the path has this node already, or a directory that can stand for a new one.
std::optional<std::string> SpoolReplay::make_room(const SpoolOp& op, bool name_lasts) {
  std::string path = path_now(op.parent, op.entry.path);
  const std::optional<Entry> taken = tree_.find(path);
  if (!taken) return path;
  if (taken->id == op.entry.id) return std::nullopt;
  if (!name_lasts) {
    path = stand_in_for(path, op.entry.id);
    return tree_.find(path) ? std::nullopt : std::optional{path};
  }
  if (op.kind == Kind::create && op.entry.is_directory() && tree_.has_children(path)) return std::nullopt;
  if (gives_way_ && !taken->is_directory() && taken->born != tree_.transaction().id())
    return step_aside(*taken);
  tree_.remove(*taken);
  note_replacement(*taken);
  return path;
}

Entry SpoolReplay::final_state(const NodeOutcome& node, const std::optional<Entry>& current) {
  Entry entry = current.value_or(node.entry);
  entry.attributes = node.entry.attributes;
  if (!node.has_content) entry.mtime = node.entry.mtime;
  if (current) entry.attributes.origin = current->attributes.origin;
  if (!node.content) return entry;
  const Entry& read = node.content->entry;
  const bool is_same = current && numbering_.has_content(*current, read.size, node.content->extents);
  entry.size = read.size;
  entry.mtime = read.mtime;
  entry.stamp = 0;
  entry.attributes.origin = {};
  entry.referent = {};
  if (!is_same) numbering_.attach(entry, node.content->extents);
  return entry;
}

// The first change gives the node its last state, so a new file is one record.
void SpoolReplay::write_node(const SpoolOp& op, bool name_lasts) {
  if (!written_.insert(op.entry.id).second) return;
  const NodeOutcome& node = nodes_.at(op.entry.id);
  if (op.entry.id == root_node) return tree_.set_root(node.entry);
  const std::optional<Entry> current =
      op.kind == Kind::create ? std::nullopt : locate(op.entry.id, op.entry.path);
  if (!current && op.kind != Kind::create && !node.content) return;
  Entry entry = final_state(node, current);
  if (current) {
    if (same_state(*current, entry)) return;
    const bool is_contested = has_other_content(*current, node.entry);
    const bool has_own_content = !same_content(*current, entry);
    if (gives_way_ && !has_own_content && is_newer(*current, node.entry)) {
      if (entry.attributes != current->attributes)
        failures.emplace_back(current->path,
                              "was stored anew after a mount had changed its attributes, and stays as it is");
      return;
    }
    if (gives_way_ && !is_contested && current->stamp != node.entry.stamp)
      entry.attributes = current->attributes;
    if (is_contested && gives_way_) {
      entry.id = {};
      entry.path = step_aside(*current);
      tree_.create(std::move(entry));
      return;
    }
    if (is_contested && has_own_content) note_replacement(*current);
    tree_.update(*current, std::move(entry));
  } else if (std::optional<std::string> path = make_room(op, name_lasts)) {
    if (op.kind != Kind::create)
      notes.push_back(
          concat(*path, ": was removed after a mount had changed it, and comes back with that change"));
    entry.path = std::move(*path);
    tree_.create(std::move(entry));
  }
}

void SpoolReplay::remove_name(const SpoolOp& op) {
  const NodeId id = op.entry.id;
  const std::string path = path_now(op.parent, op.entry.path);
  const std::optional<Entry> current = locate(id, path);
  if (!current ||
      (current->attributes.linked && current->path != path && current->path != stand_in_for(path, id)))
    return;
  if (lost_a_link_.contains(id) && tree_.names_of(id).size() == 1) {
    if (current->path != stand_in_for(path, id)) tree_.move(*current, stand_in_for(path, id));
    throw PathError{"is kept as ", stand_in_for(path, id), ", since its other name could not be made"};
  }
  if (has_other_content(*current, op.entry)) {
    if (gives_way_) throw PathError{"was stored anew after a mount had removed it, and stays"};
    note_replacement(*current);
  }
  tree_.remove(*current);
  if (nodes_.at(id).has_content && !tree_.any_name_of(id)) removed_.insert(id);
}

void SpoolReplay::play_on_tree(const SpoolOp& op, bool name_lasts) {
  if (op.kind == Kind::create || op.kind == Kind::update) return write_node(op, name_lasts);
  if (op.kind == Kind::remove) {
    remove_name(op);
  } else if (const std::optional<Entry> current = locate(op.entry.id, path_now(op.from_parent, op.from))) {
    if (gives_way_ && op.kind == Kind::move && has_other_content(*current, op.entry))
      throw PathError{"is not made, since ", current->path, " was stored anew after a mount had renamed it"};
    if (const std::optional<std::string> path = make_room(op, name_lasts))
      op.kind == Kind::link ? tree_.link(*current, *path) : tree_.move(*current, *path);
  }
  if (op.entry.is_directory()) last_parent_ = {};
}

}  // namespace sf
