#include "mount/editor.hpp"

#include <unistd.h>

#include "base/posix_acl.hpp"
#include "io/disk.hpp"

namespace sf {
namespace {

constexpr uint64_t ids_per_reservation = 1 << 20;
/// Bounds the memory of the overlay and of a merge.
constexpr size_t most_pending_changes = 200'000;

}  // namespace

FileSystemEditor::FileSystemEditor(FileSystem& tree, const ContentOptions& content, Observer& observer)
    : tree_{tree}, content_{content}, observer_{observer}, spool_{tree.store()} {
  tree_.use_spool(spool_.files());
  merge();
}

std::unique_lock<std::recursive_mutex> FileSystemEditor::begin() {
  std::unique_lock lock = tree_.begin_change();
  if (spool_.pending().size() >= most_pending_changes || next_id_ == end_id_ || spool_.is_in_doubt()) {
    lock.unlock();
    merge();
    lock.lock();
  }

  return lock;
}

Node FileSystemEditor::current(Handle handle) {
  Node node = tree_.node(handle);
  if (!tree_.overlay().is_pending(handle.id())) {
    if (!node.entry.is_directory() && !tree_.packed().generations().is_current(handle)) throw Refusal{ESTALE};
    if (!tree_.packed().find(handle.id())) node.names = 0;
  }
  return node;
}

std::string FileSystemEditor::path_in(Handle directory, const std::string& name) {
  if (current(directory).names == 0) throw Refusal{ENOENT};
  std::string path = join_path(tree_.overlay().path_of(directory.id()), name);
  if (path.size() > EntryPath::max_length) throw Refusal{ENAMETOOLONG};
  return path;
}

void FileSystemEditor::add_update(const Node& node, std::vector<SpoolOp>& ops) {
  // The time of the root is not worth a record of its own.
  if (node.names == 0 || node.entry.id == root_node) return;
  ops.push_back({SpoolOp::Kind::update, node.entry, "", node.is_spooled});
  try {
    ops.back().entry.path = tree_.overlay().path_of(node.entry.id);
  } catch (const Refusal&) {
    // Another writer has removed it, and the merge brings it back under the path that it had.
    return;
  }
}

void FileSystemEditor::journal(const std::vector<SpoolOp>& ops) {
  if (!ops.empty()) spool_.append(ops);
  has_news_ = has_changed_ = true;
}

void FileSystemEditor::record(std::vector<SpoolOp> ops, std::initializer_list<Handle> directories,
                              const std::function<void(Overlay&)>& show) {
  std::vector<Node> touched;
  for (const Handle directory : directories) {
    touched.emplace_back(current(directory)).entry.mtime = Timestamp::now();
    add_update(touched.back(), ops);
  }
  journal(ops);
  tree_.show([&](Overlay& overlay) {
    for (const Node& directory : touched) overlay.set_node(directory);
    show(overlay);
  });
}

void FileSystemEditor::record_attributes(const Node& node, bool needs_journal) {
  std::vector<SpoolOp> ops;
  if (node.entry.id == root_node) ops.push_back({SpoolOp::Kind::update, node.entry});
  if (needs_journal) add_update(node, ops);
  record(std::move(ops), {}, [&](Overlay& overlay) { overlay.set_node(node); });
}

Node FileSystemEditor::create(Handle directory, const std::string& name, Entry entry, uint32_t umask,
                              std::optional<bool> opened_to_write) {
  const auto lock = begin();
  if (tree_.look_up(directory, name)) throw Refusal{EEXIST};
  entry.path = path_in(directory, name);
  entry.id = next_id_.take();
  entry.mtime = Timestamp::now();
  const Entry parent = current(directory).entry;
  if (!entry.is_symlink() && !inherit_lists(parent.attributes, entry.attributes))
    entry.attributes.mode &= ~umask;
  if ((parent.attributes.mode & S_ISGID) != 0) {
    entry.attributes.gid = parent.attributes.gid;
    if (entry.is_directory()) entry.attributes.mode |= S_ISGID;
  }
  const Node node{tree_.packed().handle_of(entry), entry, 1, entry.is_file()};
  if (node.is_spooled) spool_.create_file(entry.id);
  record({{SpoolOp::Kind::create, entry, "", node.is_spooled, directory.id()}}, {directory},
         [&](Overlay& overlay) {
           overlay.set_node(node);
           overlay.set_name(directory.id(), name, entry.id);
           if (entry.is_directory()) overlay.count_subdirectory(directory.id(), 1);
         });
  if (opened_to_write.has_value()) tree_.note_open(entry.id, *opened_to_write);
  return tree_.node(node.handle);
}

Node FileSystemEditor::link(Handle handle, Handle directory, const std::string& name) {
  const auto lock = begin();
  Node node = current(handle);
  if (node.entry.is_directory()) throw Refusal{EPERM};
  if (node.names++ == 0) throw Refusal{ENOENT};
  if (tree_.look_up(directory, name)) throw Refusal{EEXIST};
  SpoolOp op{SpoolOp::Kind::link, node.entry, tree_.overlay().path_of(handle.id()), false, directory.id()};
  op.entry.path = path_in(directory, name);
  record({op}, {directory}, [&](Overlay& overlay) {
    overlay.set_node(node);
    overlay.set_name(directory.id(), name, handle.id());
  });
  return tree_.node(handle);
}

void FileSystemEditor::remove(Handle directory, const std::string& name, bool is_directory) {
  const auto lock = begin();
  std::optional<Node> node = tree_.look_up(directory, name);
  if (!node) throw Refusal{ENOENT};
  if (node->entry.is_directory() != is_directory) throw Refusal{is_directory ? ENOTDIR : EISDIR};
  if (is_directory && !tree_.children(node->handle, "", 1).empty()) throw Refusal{ENOTEMPTY};
  --node->names;
  node->entry.path = path_in(directory, name);
  record({{SpoolOp::Kind::remove, node->entry, "", false, directory.id()}}, {directory},
         [&](Overlay& overlay) {
           overlay.set_node(*node);
           overlay.set_name(directory.id(), name, {});
           if (is_directory) overlay.count_subdirectory(directory.id(), -1);
         });
}

void FileSystemEditor::rename(Handle from_directory, const std::string& from_name, Handle to_directory,
                              const std::string& to_name, bool may_replace) {
  const auto lock = begin();
  std::optional<Node> node = tree_.look_up(from_directory, from_name);
  std::optional<Node> replaced = tree_.look_up(to_directory, to_name);
  if (!node) throw Refusal{ENOENT};
  const std::string from = path_in(from_directory, from_name);
  node->entry.path = path_in(to_directory, to_name);
  if (is_beneath(node->entry.path, from)) throw Refusal{EINVAL};
  std::vector<SpoolOp> ops;
  if (replaced) {
    if (!may_replace) throw Refusal{EEXIST};
    if (replaced->entry.id == node->entry.id) return;
    if (replaced->entry.is_directory() != node->entry.is_directory())
      throw Refusal{node->entry.is_directory() ? ENOTDIR : EISDIR};
    if (replaced->entry.is_directory() && !tree_.children(replaced->handle, "", 1).empty())
      throw Refusal{ENOTEMPTY};
    --replaced->names;
    replaced->entry.path = node->entry.path;
    ops.push_back({SpoolOp::Kind::remove, replaced->entry, "", false, to_directory.id()});
    // Programs replace a file by renaming a new one over it, and a power cut must leave one of the two.
    if (node->is_spooled) spool_.sync_file(*tree_.spooled_file(node->entry.id));
  }
  ops.push_back({SpoolOp::Kind::move, node->entry, from, false, to_directory.id(), from_directory.id()});
  record(std::move(ops), {from_directory, to_directory}, [&](Overlay& overlay) {
    if (replaced) overlay.set_node(*replaced);
    overlay.set_node(*node);
    overlay.set_name(from_directory.id(), from_name, {});
    overlay.set_name(to_directory.id(), to_name, node->entry.id, node->entry.is_directory());
    if (!node->entry.is_directory()) return;
    overlay.count_subdirectory(from_directory.id(), -1);
    if (!replaced) overlay.count_subdirectory(to_directory.id(), 1);
  });
}

Node FileSystemEditor::spool_content(Node node, uint64_t kept_bytes) {
  if (node.is_spooled) return node;
  auto file = std::make_shared<File>(spool_.start_file());
  const uint64_t size = std::min(kept_bytes, node.entry.size);
  tree_.packed().content().copy(node.entry, size, *file);
  const std::array<timespec, 2> times{timespec{0, UTIME_OMIT}, node.entry.mtime.to_timespec()};
  ::futimens(file->descriptor(), times.data());
  // The journal must never name a copy that a power cut can tear.
  spool_.keep_file(*file, node.entry.id, size > 0);
  node.is_spooled = true;
  std::vector<SpoolOp> ops;
  add_update(node, ops);
  journal(ops);
  tree_.show_spooled(node, file);
  return node;
}

Node FileSystemEditor::change(Handle handle, const AttributeChange& change) {
  const auto lock = begin();
  Node node = current(handle);
  if (change.size && !node.entry.is_file()) throw Refusal{EINVAL};
  if (change.size) {
    node = spool_content(std::move(node), *change.size);
    tree_.spooled_file(handle.id())->truncate(*change.size);
  }
  Attributes& attributes = node.entry.attributes;
  if (change.permissions) {
    attributes.mode = node.entry.type() | (*change.permissions & 07777);
    fit_list_to_mode(attributes);
  }
  attributes.uid = change.uid.value_or(attributes.uid);
  attributes.gid = change.gid.value_or(attributes.gid);
  node.entry.mtime = change.mtime.value_or(node.entry.mtime);
  if (change.mtime && node.is_spooled) {
    const std::array<timespec, 2> times{timespec{0, UTIME_OMIT}, change.mtime->to_timespec()};
    if (::futimens(tree_.spooled_file(handle.id())->descriptor(), times.data()) != 0) throw Refusal{errno};
  }
  record_attributes(node, !node.is_spooled || change.permissions || change.uid || change.gid);
  return tree_.node(handle);
}

void FileSystemEditor::change_xattrs(Handle handle, const std::function<void(Xattrs&)>& edit) {
  const auto lock = begin();
  Node node = current(handle);
  Xattrs xattrs = decode_xattrs(node.entry.attributes.xattrs);
  edit(xattrs);
  node.entry.attributes.xattrs = encode_xattrs(std::move(xattrs));
  if (node.entry.attributes.xattrs.size() > MiB) throw Refusal{ENOSPC};
  fit_mode_to_list(node.entry.attributes);
  record_attributes(node, true);
}

void FileSystemEditor::open(Handle handle, bool writes) {
  // A merge must not be reading a file that is about to be written.
  const auto changing = writes ? begin() : std::unique_lock<std::recursive_mutex>{};
  if (writes) current(handle);
  tree_.note_open(handle.id(), writes);
}

bool FileSystemEditor::release(Handle handle, bool wrote) {
  const std::optional<uint64_t> size = tree_.note_closed(handle.id(), wrote);
  if (size) has_news_ = has_changed_ = true;
  return size && *size >= content_.small_file_limit;
}

std::shared_ptr<const File> FileSystemEditor::writable_file(Handle handle) {
  if (auto spooled = tree_.open_spooled_file(handle.id())) return spooled;
  const auto changing = begin();
  spool_content(current(handle), UINT64_MAX);
  return tree_.spooled_file(handle.id());
}

void FileSystemEditor::sync(Handle handle) {
  const auto changing = begin();
  // A node that has been removed, and merged away, has nothing left to keep.
  if (tree_.overlay().is_spooled(handle.id())) tree_.store().disk().sync(*tree_.spooled_file(handle.id()));
  spool_.sync();
}

void FileSystemEditor::merge() {
  const std::lock_guard one_at_a_time{merging_};
  if (!has_news_ && !spool_.is_in_doubt()) return;
  Writer writer{tree_.store(), Writer::ReserveUse::spend};
  // Changes go on while this waits for a writer that is in a long commit, or is stopped in one.
  tree_.store().lock();
  const auto changing = tree_.begin_change();
  if (spool_.is_in_doubt()) writer.with_room([&] { spool_.recover(); });
  MergeRequest request{.content = content_,
                       .ids_wanted = end_id_ - next_id_ < ids_per_reservation / 2 ? ids_per_reservation : 0,
                       .is_abandoned = !has_merged_};
  // In this order, so that a file that is closed in between is news again.
  has_news_ = has_changed_ = false;
  request.held = tree_.nodes_being_written();
  std::optional<MergeResult> result;
  try {
    result = merge_spool(writer, spool_, request, observer_);
    if (request.ids_wanted > 0) end_id_ = (next_id_ = result->first_free_id) + request.ids_wanted;
    tree_.show_merge([&](TxnId txn) { return writer.made(txn); }, spool_.pending());
  } catch (...) {
    has_news_ = true;
    if (result) spool_.mark_in_doubt();
    throw;
  }
  has_merged_ = true;
  if (std::exchange(files_left_, result->files_left) == 0 && files_left_ > 0)
    observer_.note(concat(result->lack_of_room, "; files wait in the spool for room"));
  is_short_of_room_ = result->files_left > 0;
  // What has failed is tried again. What is open waits until it is closed.
  if (std::ranges::any_of(spool_.pending(), [&](const SpoolOp& op) {
        return op.has_content && !request.held.contains(op.entry.id);
      }))
    has_news_ = true;
  spool_.sweep();
}

void FileSystemEditor::merge_last() {
  if (!spool_.pending().empty()) merge_all(tree_.store(), spool_, {.content = content_}, observer_);
}

void FileSystemEditor::make_room(bool frees) {
  is_short_of_room_ = has_news_ = true;
  if (frees) {
    tree_.store().release_reserve();
    return;
  }
  // A merge that is under way has cleared has_changed_, but gives room back only at its end.
  const std::lock_guard after_any_merge{merging_};
  if (has_changed_) merge();
}

}  // namespace sf
