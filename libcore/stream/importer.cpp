#include "stream/importer.hpp"

#include <unistd.h>

#include <ranges>

#include "base/id_set.hpp"
#include "bundle/nodes.hpp"
#include "tree/cursor.hpp"

namespace sf {

Importer::Importer(Transaction& transaction, const Origin& origin, const std::vector<Origin>& origins)
    : Replayer{transaction, origin.prefix},
      origin_{origin.id},
      claims_{tree_, origin, origins},
      memory_{claims_.memory()} {
  tree_.directory(root_, {.attributes = {.uid = ::geteuid(), .gid = ::getegid()}, .mtime = Timestamp::now()});
}

void Importer::remove_earlier_tree() {
  tree_.remove_beneath(root_, [&](const Entry& entry) {
    return claims_.is_own(entry) && !(entry.is_directory() && claims_.is_needed(entry));
  });
}

std::optional<Entry> Importer::node_of(NodeId foreign) {
  const NodeId id = local_id(foreign);
  return id ? tree_.any_name_of(id) : std::nullopt;
}

/// The entry that a record of a merged stream has made, if it is as the record says.
std::optional<Entry> Importer::held_entry(const StreamRecord& record) {
  std::optional<Entry> entry =
      record.name.empty() ? node_of(record.id) : find_name(record.parent, record.name);
  if (!entry || entry->id != local_id(record.id)) return std::nullopt;
  if (!claims_.is_own(*entry)) return entry->is_directory() ? entry : std::nullopt;
  Entry expected = *entry;
  record.apply_to(expected);
  if (entry->is_file() && record.layout.kind != Layout::Kind::none) {
    Layout layout = record.layout;
    layout.path = Layout::decode(entry->layout()).path;
    expected.referent = OriginLayout{layout.encode()};
  }
  return same_state(expected, *entry) ? entry : std::nullopt;
}

bool Importer::holds(const StreamTransaction& merged) {
  IdSet<NodeId> held;
  try {
    merged.for_each([&](const StreamRecord& record) {
      if (record.is_placeholder()) return;
      const std::optional<Entry> entry = held_entry(record);
      if (!entry) throw PathError{"differs"};
      held.insert(entry->id);
    });
  } catch (const StreamError&) {
    return false;
  }
  return !claims_.has_own_beneath(root_, [&](const Entry& entry) { return !held.contains(entry.id); });
}

NodeId Importer::new_id(NodeId foreign) {
  if (const NodeId known = local_id(foreign)) {
    // A stream may use an id again, and what was packed in place of its old node has kept that node's id.
    const std::optional<Entry> old = tree_.any_name_of(known);
    if (!old || !ImportClaims::is_packed(*old)) return known;
  }
  const NodeId next = tree_.transaction().next().node;
  memory_.bind(foreign, next);
  return next;
}

void Importer::spare(const Entry& packed) {
  if (spared_.count++ == 0) spared_.first_path = packed.path;
}

bool Importer::can_adopt(const Entry& existing) {
  return existing.is_directory() &&
         (existing.attributes.origin != origin_ || !memory_.foreign_id(existing.id));
}

bool Importer::adopt(const StreamRecord& record, const StreamRecord& attributes, const Entry& existing) {
  const bool is_directory = attributes.values.is_directory();
  // A first import that meets packed files has been given the wrong prefix.
  const bool fits =
      is_directory ? can_adopt(existing) : claims_.is_repeated() && ImportClaims::is_packed(existing);
  if (!fits) return false;
  if (const auto old = node_of(record.id); old && !ImportClaims::is_packed(*old)) return false;
  memory_.bind(record.id, existing.id);
  if (!is_directory) {
    spare(existing);
  } else if (claims_.is_own(existing)) {
    Entry entry = existing;
    attributes.apply_to(entry);
    entry.attributes.origin = origin_;
    tree_.update(existing, std::move(entry));
  }
  return true;
}

bool Importer::spares(NodeId foreign, NodeId parent, const std::string& name) {
  const NodeId id = local_id(foreign);
  if (!id || !claims_.is_repeated()) return false;
  std::optional<Entry> entry = parent && parent != foreign ? find_name(parent, name) : std::nullopt;
  if (!entry || (entry->id != id && !ImportClaims::is_packed(*entry))) entry = tree_.any_name_of(id);
  if (!entry) {
    throw PathError{"node ", foreign, " is unknown: it has left the view; a merged stream replaces the tree"};
  }
  if (!ImportClaims::is_packed(*entry)) return false;
  spare(*entry);
  return true;
}

void Importer::remove(NodeId foreign, const Entry& entry) {
  if (entry.is_directory() && claims_.is_needed(entry) && !claims_.has_nodes_beneath(entry))
    return memory_.unbind(foreign);
  Replayer::remove(foreign, entry);
}

void Importer::move(const StreamRecord& record) {
  if (!spares(record.id, record.from_parent, record.from_name)) return Replayer::move(record);
  // What was packed keeps the old name, and the origin's file appears under the new one.
  if (const auto node = node_of(record.id); node && claims_.is_own(*node)) {
    add_name(record);
    return update(record, *tree_.any_name_of(node->id));
  }
  if ((record.given & StreamRecord::type) == 0)
    throw PathError{"node ", record.id,
                    " has been packed into the view, and the record has no \"type\" to make it anew"};
  create(record, record);
}

std::optional<Entry> Importer::relocate(const Entry& entry, const std::string& to) {
  const std::optional<Entry> existing = tree_.find(to);
  if (entry.is_directory() && (existing ? can_adopt(*existing) : claims_.is_shared(entry))) {
    move_out_of_shared(entry, to);
    return tree_.find(to);
  }
  if (entry.is_directory() || !existing || !ImportClaims::is_packed(*existing))
    return Replayer::relocate(entry, to);
  spare(*existing);
  const NodeId foreign = memory_.foreign_id(entry.id);
  Replayer::remove(foreign, entry);
  if (foreign && !tree_.any_name_of(entry.id)) memory_.bind(foreign, existing->id);
  return std::nullopt;
}

/// The stream's directories become new nodes, since the old ones may stay for others.
void Importer::move_out_of_shared(const Entry& directory, const std::string& to) {
  tree_.check_can_move(directory, to);
  SpillBuffer entries;
  entries.add_record(encode(directory));
  scan_entries(tree_.transaction().bundle(), PathRange::beneath(directory.path), end_of_time, Detail::all,
               [&](const Entry& entry) {
                 entries.add_record(encode(entry));
                 return true;
               });
  std::vector<Entry> left;
  for (SpillBuffer::RecordReader reader = entries.records(); const auto encoded = reader.next();) {
    auto entry = Decoder{*encoded}.next<Entry>();
    const std::string target = to + entry.path.substr(directory.path.size());
    if (ImportClaims::is_packed(entry)) {
      spare(entry);
    } else if (!entry.is_directory()) {
      if (claims_.is_own(entry)) relocate(*tree_.find(entry.path), target);
    } else if (const NodeId foreign = memory_.foreign_id(entry.id)) {
      rebind_directory(foreign, entry, target);
      left.push_back(std::move(entry));
    }
  }
  for (const Entry& old : left | std::views::reverse) {
    if (!claims_.is_needed(old)) tree_.remove(old);
  }
}

void Importer::rebind_directory(NodeId foreign, const Entry& old, const std::string& to) {
  if (const std::optional<Entry> existing = tree_.find(to)) {
    if (!can_adopt(*existing)) throw PathError{to, " exists already"};
    return memory_.bind(foreign, existing->id);
  }
  Entry made{.path = to, .attributes = old.attributes, .mtime = old.mtime};
  made.attributes.origin = origin_;
  memory_.bind(foreign, tree_.create(std::move(made)));
}

/// A plain file is found by its place in the stream's tree. The stream never gives a path.
void Importer::point_at_origin(Layout layout, Entry& file) const {
  if (!is_beneath(file.path, root_))
    throw PathError{file.path, " has been moved out of ", root_, " in the view"};
  layout.path = relative_to(file.path, root_);
  file.referent = OriginLayout{layout.encode()};
}

void Importer::set_content(const StreamRecord& record, const Entry* before, Entry& entry) {
  if (before != nullptr && before->attributes.origin != origin_ && !entry.is_directory())
    throw PathError{entry.path, " has been replaced in the view"};
  if (before == nullptr) entry.attributes.origin = origin_;
  if (!entry.is_file()) return;
  if (before == nullptr || record.layout.kind != Layout::Kind::none)
    return point_at_origin(record.layout, entry);
  if (entry.size != before->size) throw PathError{"a file's new size needs a \"layout\""};
}

void Importer::follow_rename(const Entry& current) {
  if (!current.is_file() || current.attributes.origin != origin_) return;
  Entry entry = current;
  point_at_origin(Layout::decode(current.layout()), entry);
  if (entry.layout() != current.layout()) tree_.update(current, std::move(entry));
}

void Importer::renamed(NodeId id) {
  const std::optional<Entry> node = tree_.any_name_of(id);
  if (!node) return;
  follow_rename(*node);
  if (!node->is_directory()) return;
  EntryCursor cursor{tree_.transaction().bundle(), PathRange::beneath(node->path), Detail::all,
                     EntryCursor::Direction::backward};
  for (; const Entry* entry = cursor.peek(); cursor.advance()) follow_rename(*entry);
}

}  // namespace sf
