#include "commit/tree_editor.hpp"

#include "tree/cursor.hpp"

namespace sf {
namespace {

bool is_inside(const std::optional<PathRange>& gap, std::string_view path) {
  return gap && path > gap->first && (gap->end.empty() || path < gap->end);
}

}  // namespace

std::optional<Entry> TreeEditor::find(std::string_view path) {
  if (is_inside(gap_, path)) return std::nullopt;
  std::optional<Entry> found = find_entry(bundle_, path, end_of_time);
  if (!found) gap_ = PathRange{std::string{path}, next_path(bundle_, path)};
  return found;
}

std::vector<Entry> TreeEditor::names_of(NodeId id) {
  transaction_.flush();
  return find_node(bundle_, id, end_of_time);
}

std::optional<Entry> TreeEditor::any_name_of(NodeId id) {
  transaction_.flush();
  return find_any_name(bundle_, id, end_of_time);
}

bool TreeEditor::has_children(std::string_view path) {
  return has_entries(bundle_, PathRange::beneath(path), end_of_time);
}

void TreeEditor::add(NodeChange&& change) {
  if (change.op == NodeOp::move && change.entry.is_directory()) gap_.reset();
  if (is_inside(gap_, change.entry.path)) gap_->first = change.entry.path;
  if (change.entry.is_directory() && change.op == NodeOp::create) {
    remember_directory(change.entry.path, change.entry.id);
  } else if (change.entry.is_directory() && change.op != NodeOp::update) {
    forget_directories();
  }
  transaction_.add(std::move(change));
}

void TreeEditor::remember_directory(const std::string& path, NodeId id) {
  // Paths mostly come in order, so the directories above this one are needed again.
  if (constexpr size_t most_kept = 1024; known_directories_.size() >= most_kept) {
    std::erase_if(known_directories_, [&](const auto& known) { return !is_beneath(path, known.first); });
    if (known_directories_.size() > most_kept / 2) known_directories_.clear();
  }
  known_directories_[path] = id;
}

NodeId TreeEditor::directory(std::string_view path, const Entry& model) {
  if (path == parent_path_) return parent_id_;
  if (const auto made = known_directories_.find(path); made != known_directories_.end()) {
    parent_path_ = path;
    return parent_id_ = made->second;
  }
  NodeId id = root_node;
  std::string_view reached = path;
  for (; !reached.empty(); reached = parent_of(reached)) {
    const std::optional<Entry> found = find_entry(bundle_, reached, end_of_time);
    if (!found) continue;
    if (!found->is_directory()) throw PathError{reached, " is not a directory in the store"};
    id = found->id;
    remember_directory(std::string{reached}, id);
    break;
  }
  Entry implied{
      .path = std::string{reached},
      .attributes = {.mode = S_IFDIR | 0755, .uid = model.attributes.uid, .gid = model.attributes.gid},
      .mtime = model.mtime,
      .stamp = Entry::implied};
  for (std::string_view rest = relative_to(path, reached); !rest.empty();) {
    implied.path = join_path(implied.path, take_name(rest));
    id = insert(id, Entry{implied});
  }
  parent_path_ = path;
  return parent_id_ = id;
}

NodeId TreeEditor::insert(NodeId parent, Entry&& entry) {
  Counters& next = transaction_.next();
  if (!entry.id) entry.id = next.node;
  next.node = std::max(next.node, entry.id + 1);
  const NodeId id = entry.id;
  add({.op = NodeOp::create, .parent = parent, .entry = std::move(entry)});
  return id;
}

NodeId TreeEditor::create(Entry entry) {
  check_path_length(entry.path);
  entry.attributes.linked = false;
  const NodeId parent = parent_for(entry);
  return insert(parent, std::move(entry));
}

void TreeEditor::update(const Entry& current, Entry entry) {
  entry.path = current.path;
  entry.id = current.id;
  entry.attributes.linked = current.attributes.linked;
  if (entry.stamp == Entry::implied && entry.attributes != current.attributes) entry.stamp = 0;
  const NodeId parent = parent_for(entry);
  add({.op = NodeOp::update, .parent = parent, .entry = std::move(entry)});
}

NodeId TreeEditor::put(const std::optional<Entry>& current, Entry entry) {
  if (current && current->type() == entry.type() && !current->attributes.linked) {
    update(*current, std::move(entry));
    return current->id;
  }
  if (current) remove(*current);
  return create(std::move(entry));
}

void TreeEditor::link(const Entry& node, const std::string& path) {
  if (node.is_directory()) throw PathError{"a directory cannot have a second name"};
  check_path_length(path);
  NodeChange change{.op = NodeOp::link, .entry = node};
  if (!node.attributes.linked) {
    change.from = node.path;
    change.from_parent = parent_for(node);
  }
  change.entry.path = path;
  change.entry.attributes.linked = true;
  change.parent = parent_for(change.entry);
  add(std::move(change));
}

void TreeEditor::check_can_move(const Entry& entry, const std::string& to) {
  if (is_within(to, entry.path)) throw PathError{"cannot be moved into itself"};
  check_path_length(to);
  if (!entry.is_directory() || to.size() <= entry.path.size()) return;
  const size_t longest_that_fits = EntryPath::max_length - (to.size() - entry.path.size());
  if (const auto below = find_path_longer_than(bundle_, PathRange::beneath(entry.path), longest_that_fits))
    check_path_length(join_path(to, relative_to(*below, entry.path)));
}

void TreeEditor::move(const Entry& entry, const std::string& to) {
  check_can_move(entry, to);
  move_without_looking(entry, to);
}

void TreeEditor::move_without_looking(const Entry& entry, const std::string& to) {
  check_path_length(to);
  NodeChange change{.op = NodeOp::move, .entry = entry, .from = entry.path, .from_parent = parent_for(entry)};
  change.entry.path = to;
  change.parent = parent_for(change.entry);
  try {
    add(std::move(change));
  } catch (const PathError& error) {
    throw HalfMoved{error.what()};
  }
}

void TreeEditor::remove(const Entry& entry) {
  if (entry.is_directory() && has_children(entry.path))
    throw PathError{"is a directory in the store, and is not empty"};
  add(removal_of(entry));
}

NodeChange TreeEditor::removal_of(const Entry& entry) {
  return {.op = NodeOp::remove,
          .parent = parent_for(entry),
          .entry = {.path = entry.path, .id = entry.id, .attributes = {.mode = entry.type()}}};
}

void TreeEditor::remove_beneath(std::string_view directory, const Filter& wanted) {
  EntryCursor cursor{bundle_, PathRange::beneath(directory), wanted ? Detail::all : Detail::identity,
                     EntryCursor::Direction::backward};
  for (; const Entry* entry = cursor.peek(); cursor.advance()) {
    if (!wanted) {
      transaction_.add_in_bulk(removal_of(*entry));
    } else if (wanted(*entry) && !(entry->is_directory() && has_children(entry->path))) {
      remove(*entry);
    }
  }
  transaction_.flush();
  if (!wanted) forget_directories();
}

void TreeEditor::remove_tree(const Entry& top) {
  if (top.is_directory()) remove_beneath(top.path);
  remove(top);
}

void TreeEditor::set_root(Entry root) {
  if (bundle_.is_in_format_1()) return;
  const std::optional<Entry> now = find_root(bundle_, end_of_time);
  const bool is_alike =
      now && now->attributes == root.attributes && now->volume_stamp() == root.volume_stamp();
  if (is_alike && (now->mtime == root.mtime || transaction_.empty())) return;
  root.born = transaction_.id();
  transaction_.add(RootSet{std::move(root)});
}

}  // namespace sf
