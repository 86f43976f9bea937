#include "stream/replayer.hpp"

#include <unistd.h>

#include "tree/version.hpp"

namespace sf {
namespace {

class ScratchReplayer final : public Replayer {
 public:
  explicit ScratchReplayer(Transaction& transaction) : Replayer{transaction, ""} {}

  void clear() { tree_.remove_beneath(""); }

 private:
  NodeId local_id(NodeId foreign) override {
    return foreign < tree_.transaction().next().node ? foreign : NodeId{};
  }
  NodeId new_id(NodeId foreign) override { return foreign; }
  void set_content(const StreamRecord& record, const Entry* /*before*/, Entry& entry) override {
    entry.attributes.origin = scratch_origin;
    if (!entry.is_symlink() && record.layout.kind != Layout::Kind::none)
      entry.referent = OriginLayout{record.layout.encode()};
  }
};

}  // namespace

void Replayer::replay(const StreamTransaction& transaction) {
  transaction.for_each([&](const StreamRecord& record) { apply(record); });
  if (!nameless_.empty())
    throw StreamError{transaction.stream, nameless_.begin()->second.line,
                      concat("node ", nameless_.begin()->first, " gets no name")};
}

std::vector<Entry> Replayer::names_of(NodeId foreign) {
  const NodeId id = local_id(foreign);
  return id ? tree_.names_of(id) : std::vector<Entry>{};
}

const std::string& Replayer::directory_path(NodeId foreign) {
  if (foreign == root_node) return root_;
  if (const auto known = directories_.find(foreign.value); known != directories_.end()) return known->second;
  std::vector<Entry> names = names_of(foreign);
  if (names.empty()) throw PathError{"parent ", foreign, " is unknown"};
  if (!names[0].is_directory()) throw PathError{"parent ", foreign, " is not a directory"};
  return directories_[foreign.value] = std::move(names[0].path);
}

std::optional<Entry> Replayer::find_name(NodeId parent, const std::string& name) {
  return name.empty() ? std::nullopt : tree_.find(join_path(directory_path(parent), name));
}

Entry Replayer::pick_name(NodeId foreign, NodeId parent, const std::string& name) {
  const std::string directory = parent && parent != foreign ? directory_path(parent) : "";
  if (parent && parent != foreign && !name.empty()) {
    if (std::optional<Entry> named = tree_.find(join_path(directory, name));
        named && named->id == local_id(foreign))
      return std::move(*named);
  }
  std::vector<Entry> names = names_of(foreign);
  if (names.empty()) throw PathError{"node ", foreign, " is unknown"};
  if (parent == foreign) return std::move(names[0]);
  std::erase_if(names, [&](const Entry& entry) {
    return (parent && parent_of(entry.path) != directory) || (!name.empty() && name_of(entry.path) != name);
  });
  if (names.size() != 1)
    throw PathError{"node ", foreign,
                    names.empty() ? " has no such name or parent"
                                  : " has several names, and the record does not say which"};
  return std::move(names[0]);
}

std::string Replayer::free_path(const StreamRecord& record) {
  if (record.name.empty()) throw PathError{"\"name\" is missing"};
  std::string path = join_path(directory_path(record.parent), record.name);
  if (tree_.find(path)) throw PathError{path, " exists already"};
  return path;
}

void Replayer::apply(const StreamRecord& record) {
  if (record.is_placeholder()) return;
  constexpr size_t most_cached = 100'000;
  if (directories_.size() > most_cached) directories_.clear();
  const bool has_type = (record.given & StreamRecord::type) != 0;
  if (record.op == StreamOp::create && has_type && record.parent == record.id) {
    if (!record.name.empty() || record.values.is_directory())
      throw PathError{"node ", record.id, " cannot be its own parent: that is a cycle"};
    if (nameless_.size() > most_cached || !nameless_.emplace(record.id, record).second)
      throw PathError{"node ", record.id, " is created twice, or too long before its name"};
  } else if (record.op == StreamOp::create && has_type) {
    create(record, record);
  } else if (record.op == StreamOp::create || record.op == StreamOp::link) {
    add_name(record);
  } else if (record.op == StreamOp::update) {
    if (spares(record.id, record.parent, record.name)) return;
    update(record, pick_name(record.id, record.name.empty() ? record.id : record.parent, record.name));
  } else if (record.op == StreamOp::move) {
    move(record);
  } else {
    if (record.parent == record.id) throw PathError{"a delete needs the parent of the name that it removes"};
    if (spares(record.id, record.parent, record.name)) return;
    remove(record.id, pick_name(record.id, record.parent, record.name));
    directories_.erase(record.id.value);
  }
}

void Replayer::remove(NodeId /*foreign*/, const Entry& entry) {
  tree_.remove(entry);
  if (entry.attributes.linked) renamed(entry.id);
}

void Replayer::create(const StreamRecord& record, const StreamRecord& attributes) {
  const uint32_t type = attributes.values.type();
  if (const auto existing = find_name(record.parent, record.name);
      existing && adopt(record, attributes, *existing))
    return;
  static const Attributes owner{.uid = ::geteuid(), .gid = ::getegid()};
  Entry entry{.path = free_path(record), .id = new_id(record.id), .attributes = owner};
  if (entry.id < tree_.transaction().next().node && !tree_.names_of(entry.id).empty())
    throw PathError{"node ", record.id, " exists already"};
  entry.attributes.mode = type | (type == S_IFDIR ? 0755 : type == S_IFLNK ? 0777 : 0644);
  if ((attributes.given & StreamRecord::mtime) == 0) entry.mtime = Timestamp::now();
  attributes.apply_to(entry);
  if (entry.is_symlink() && entry.target().empty()) throw PathError{"a symlink needs a \"target\""};
  set_content(attributes, nullptr, entry);
  if (entry.is_directory()) directories_[record.id.value] = entry.path;
  tree_.create(std::move(entry));
}

void Replayer::add_name(const StreamRecord& record) {
  if (const auto waiting = nameless_.extract(record.id)) return create(record, waiting.mapped());
  if (record.parent == record.id) throw PathError{"a link needs the parent of the name that it adds"};
  if (spares(record.id, record.parent, record.name)) return;
  // The three-record form repeats the name that the node has.
  const std::optional<Entry> named = find_name(record.parent, record.name);
  if (named && named->id == local_id(record.id)) return;
  const NodeId id = local_id(record.id);
  const std::optional<Entry> node = id ? tree_.any_name_of(id) : std::nullopt;
  if (!node)
    throw PathError{"node ", record.id, " is unknown, and the record has no \"type\" to create it with"};
  tree_.link(*node, free_path(record));
}

void Replayer::update(const StreamRecord& record, const Entry& current) {
  if ((record.given & StreamRecord::type) != 0 && record.values.type() != current.type())
    throw PathError{"a node cannot change its type"};
  Entry entry = current;
  record.apply_to(entry);
  set_content(record, &current, entry);
  if (!same_state(entry, current)) tree_.update(current, std::move(entry));
}

void Replayer::move(const StreamRecord& record) {
  if (record.parent == record.id)
    throw PathError{"node ", record.id, " cannot be its own parent: that is a cycle"};
  const Entry entry = pick_name(record.id, record.from_parent, record.from_name);
  const std::string to =
      join_path(directory_path(record.parent), record.name.empty() ? name_of(entry.path) : record.name);
  if (is_beneath(to, entry.path))
    throw PathError{"node ", record.id, " cannot move beneath itself: that is a cycle"};
  const std::optional<Entry> moved = to == entry.path ? entry : relocate(entry, to);
  if (entry.is_directory()) directories_.clear();
  if (!moved) return;
  update(record, *moved);
  renamed(moved->id);
}

std::optional<Entry> Replayer::relocate(const Entry& entry, const std::string& to) {
  if (tree_.find(to)) throw PathError{to, " exists already"};
  tree_.move(entry, to);
  Entry moved = entry;
  moved.path = to;
  return moved;
}

ScratchTree::ScratchTree(File stream, unsigned threads) {
  RecordReader{std::move(stream), threads}.read([&](const StreamTransaction& next) {
    if (!next.merged && !has_records && next.first_seq > 1) {
      throw StreamError{next.stream, next.first_line,
                        concat("the stream lacks its beginning: this is record ", next.first_seq)};
    }
    if (!next.can_follow(position.history))
      throw StreamError{next.stream, next.first_line, "this goes on from other records than those before it"};
    ScratchReplayer replayer{transaction_};
    if (next.merged) replayer.clear();
    replayer.replay(next);
    last_txn = next.txn;
    position = {next.last_seq(), next.history};
    has_records = true;
  });
}

}  // namespace sf
