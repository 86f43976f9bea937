#include "spool/merge.hpp"

#include "io/metadata.hpp"
#include "pack/pipeline.hpp"
#include "store/tree_editor.hpp"

namespace sf {
namespace {

/// What all the changes to one node come to.
struct NodeOutcome {
  /// The last attributes, and the last path that is known.
  Entry entry;
  bool is_new = false;
  bool has_content = false;
  int64_t names_gained = 0;
  /// Set once the content has been stored.
  std::optional<PendingChange> content;
};

using Outcomes = std::map<NodeId, NodeOutcome>;

Outcomes sum_up(const std::vector<SpoolOp>& ops) {
  Outcomes nodes;
  for (const SpoolOp& op : ops) {
    NodeOutcome& node = nodes[op.entry.id];
    // A journal that was prepared for a merge that then failed creates its nodes a second time.
    if (op.kind == SpoolOp::Kind::create) node.names_gained = 0;
    node.names_gained += op.kind == SpoolOp::Kind::create || op.kind == SpoolOp::Kind::link ? 1
                         : op.kind == SpoolOp::Kind::remove                                 ? -1
                                                                                            : 0;
    node.is_new |= op.kind == SpoolOp::Kind::create;
    node.has_content |= op.has_content;
    if (op.kind == SpoolOp::Kind::create || op.kind == SpoolOp::Kind::update) node.entry = op.entry;
  }
  return nodes;
}

/// Plays the changes on the store's tree, which other writers may have changed meanwhile.
class SpoolReplay {
 public:
  SpoolReplay(Transaction& transaction, const Outcomes& nodes, ChunkNumbering& numbering)
      : tree_{transaction}, nodes_{nodes}, numbering_{numbering} {}

  void play(const SpoolOp& op) {
    const NodeOutcome& node = nodes_.at(op.entry.id);
    if (op.kind == SpoolOp::Kind::move && op.entry.is_directory()) follow_move(op);
    if (const auto waiting = waiting_.find(op.entry.id); waiting != waiting_.end())
      return play_on_names(op, waiting->second);
    if (node.is_new && node.entry.is_file() && !node.content) return play_on_names(op, waiting_[op.entry.id]);
    try {
      play_on_tree(op, node);
    } catch (const PathError& error) {
      failures.emplace_back(op.entry.path, error.what());
      if (node.has_content && !tree_.any_name_of(op.entry.id)) waiting_[op.entry.id] = {op.entry.path};
    }
  }

  /// The changes that bring back what this transaction lacks.
  std::vector<SpoolOp> carried(const std::set<NodeId>& in_spool) {
    std::vector<SpoolOp> ops;
    for (const auto& [id, node] : nodes_) {
      if (!in_spool.contains(id)) continue;
      SpoolOp op{.entry = node.entry, .has_content = true};
      if (const auto waiting = waiting_.find(id); waiting != waiting_.end()) {
        for (const std::string& name : waiting->second) {
          op.entry.path = name;
          ops.push_back(op);
          op = {.kind = SpoolOp::Kind::link, .entry = node.entry, .from = name};
        }
      } else if (!node.content && !removed_.contains(id)) {
        op.kind = SpoolOp::Kind::update;
        if (const std::optional<Entry> current = tree_.any_name_of(id)) op.entry.path = current->path;
        ops.push_back(op);
      }
    }
    return ops;
  }

  std::vector<std::pair<std::string, std::string>> failures;

 private:
  void follow_move(const SpoolOp& op) {
    for (auto& [id, names] : waiting_) {
      for (std::string& name : names) {
        if (is_beneath(name, op.from)) name = join_path(op.entry.path, relative_to(name, op.from));
      }
    }
  }

  void play_on_names(const SpoolOp& op, std::vector<std::string>& names) {
    if (op.kind == SpoolOp::Kind::update) return;
    std::erase(names, op.entry.path);
    if (op.kind == SpoolOp::Kind::move) std::erase(names, op.from);
    if (op.kind != SpoolOp::Kind::remove) names.push_back(op.entry.path);
    if (names.empty()) waiting_.erase(op.entry.id);
  }

  std::optional<Entry> locate(NodeId id, const std::string& path) {
    std::optional<Entry> named = tree_.find(path);
    return named && named->id == id ? named : tree_.any_name_of(id);
  }

  /// Returns false if the path has this node already, or a directory that can stand for it.
  bool make_room(const Entry& entry) {
    const std::optional<Entry> taken = tree_.find(entry.path);
    if (!taken) return true;
    if (taken->id == entry.id ||
        (taken->is_directory() && entry.is_directory() && tree_.has_children(entry.path)))
      return false;
    tree_.remove(*taken);
    return true;
  }

  Entry final_state(const NodeOutcome& node, const std::optional<Entry>& current) {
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
    entry.target.clear();
    if (!is_same) numbering_.attach(entry, node.content->extents);
    return entry;
  }

  void write_node(const SpoolOp& op, const NodeOutcome& node) {
    // The first change gives the node its last state, so a new file is one record.
    if (!written_.insert(op.entry.id).second) return;
    const bool is_create = op.kind == SpoolOp::Kind::create;
    const std::optional<Entry> current = is_create ? std::nullopt : locate(op.entry.id, op.entry.path);
    if (!current && !is_create && !node.content) return;
    Entry entry = final_state(node, current);
    entry.path = op.entry.path;
    if (current) {
      if (!same_state(*current, entry)) tree_.update(*current, std::move(entry));
    } else if (make_room(entry)) {
      tree_.create(std::move(entry));
    }
  }

  void play_on_tree(const SpoolOp& op, const NodeOutcome& node) {
    if (op.kind == SpoolOp::Kind::create || op.kind == SpoolOp::Kind::update) return write_node(op, node);
    const std::optional<Entry> current =
        locate(op.entry.id, op.kind == SpoolOp::Kind::remove ? op.entry.path : op.from);
    if (!current) return;
    if (op.kind == SpoolOp::Kind::remove) {
      if (current->path == op.entry.path || !current->attributes.linked) tree_.remove(*current);
      if (node.has_content && !tree_.any_name_of(op.entry.id)) removed_.insert(op.entry.id);
    } else if (!make_room(op.entry)) {
      if (op.entry.is_directory() && current->path != op.entry.path)
        throw PathError{"another writer has made a directory of this name"};
    } else if (op.kind == SpoolOp::Kind::link) {
      tree_.link(*current, op.entry.path);
    } else {
      tree_.move(*current, op.entry.path);
    }
  }

  TreeEditor tree_;
  const Outcomes& nodes_;
  ChunkNumbering& numbering_;
  std::set<NodeId> written_;
  std::set<NodeId> removed_;
  /// The names of files that stay out of the store for now.
  std::map<NodeId, std::vector<std::string>> waiting_;
};

/// Stores the content of the nodes, and adds those that have a file in the spool to `in_spool`.
NewData pack_content(Writer& writer, SpoolDirectory& spool, const MergeRequest& request, Outcomes& nodes,
                     std::set<NodeId>& in_spool, Observer& observer) {
  WorkerPool pool{0};
  Pipeline pipeline{writer.store(), &writer, pool, request.content, false, [&](PackItem& item) {
                      if (item.error) return observer.failed(item.change.entry.path, item.error);
                      if (item.continues) return;
                      observer.advance(1, item.change.entry.size);
                      nodes.at(item.change.entry.id).content = item.change;
                    }};
  const auto files = KnownDirectory::of(spool.files());
  for (const auto& [id, node] : nodes) {
    if (!node.has_content || (node.is_new && node.names_gained <= 0)) continue;
    PackItem item{.change = {.entry = {.path = node.entry.path, .id = id}},
                  .source = {files, SpoolDirectory::file_name(id)}};
    // A power cut may have taken a file that was never synced.
    const std::optional<struct stat> status = status_at_if_exists(spool.files(), item.source.name);
    if (!status) continue;
    in_spool.insert(id);
    if (request.held.contains(id)) continue;
    if (!S_ISREG(status->st_mode)) {
      observer.skipped(node.entry.path, concat(item.source.path(), " is not a regular file"));
      continue;
    }
    describe_source(*status, item);
    pipeline.add(std::move(item));
  }
  pipeline.drain();
  NewData data = pipeline.placer().cut();
  data.wait();
  return data;
}

}  // namespace

NodeId merge_spool(Writer& writer, SpoolDirectory& spool, const MergeRequest& request, Observer& observer) {
  Outcomes nodes = sum_up(spool.pending());
  std::set<NodeId> in_spool;
  const NewData data = pack_content(writer, spool, request, nodes, in_spool, observer);
  ChunkNumbering numbering{writer};
  NodeId first_free_id;
  std::vector<SpoolOp> carried;
  std::vector<std::pair<std::string, std::string>> failures;
  const auto build = [&](Transaction& transaction) {
    numbering.begin(transaction, data);
    SpoolReplay replay{transaction, nodes, numbering};
    for (const SpoolOp& op : spool.pending()) replay.play(op);
    first_free_id = std::exchange(transaction.next().node, transaction.next().node + request.ids_wanted);
    if (request.ids_wanted > 0) transaction.commit_even_if_empty();
    failures = std::move(replay.failures);
    // Before the commit, since that declares the old journals done.
    spool.prepare_next(carried = replay.carried(in_spool));
  };
  writer.commit("mount", build, spool.token());
  spool.switch_to_next(std::move(carried));
  for (const auto& [path, cause] : failures) observer.skipped(path, cause);
  return first_free_id;
}

void merge_abandoned_spool(Store& store, const ContentOptions& content, Observer& observer) {
  if (!SpoolDirectory::exists(store)) return;
  SpoolDirectory spool{store};
  spool.close_for_changes();
  Writer writer{store, observer};
  merge_spool(writer, spool, {.content = content}, observer);
  spool.sweep();
}

}  // namespace sf
