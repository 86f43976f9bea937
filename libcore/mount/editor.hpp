#pragma once

#include "mount/file_system.hpp"

namespace sf {

struct AttributeChange {
  std::optional<uint32_t> permissions;
  std::optional<uint32_t> uid;
  std::optional<uint32_t> gid;
  std::optional<uint64_t> size;
  std::optional<Timestamp> mtime;
};

/// The changing of a writable mount. Each change goes to the spool's journal before it is shown.
/// Safe to use from several threads. Its members throw Refusal, or IoError for the spool's disk.
class FileSystemEditor {
 public:
  /// Merges what an earlier mount left.
  FileSystemEditor(FileSystem& tree, const ContentOptions& content, Observer& observer);

  /// `entry` has the type, mode, owner, device and target. With `opened_to_write` the file is opened too.
  Node create(Handle directory, const std::string& name, Entry entry, uint32_t umask,
              std::optional<bool> opened_to_write = {});
  Node link(Handle handle, Handle directory, const std::string& name);
  void remove(Handle directory, const std::string& name, bool is_directory);
  void rename(Handle from_directory, const std::string& from_name, Handle to_directory,
              const std::string& to_name, bool may_replace);
  Node change(Handle handle, const AttributeChange& change);
  void change_xattrs(Handle handle, const std::function<void(Xattrs&)>& edit);

  void open(Handle handle, bool writes);
  /// Returns whether this closed a large file, which should be stored at once.
  bool release(Handle handle, bool wrote);
  /// The file that holds the node's content from now on. The node must be open for writing.
  std::shared_ptr<const File> writable_file(Handle handle);
  void sync(Handle handle);
  const File& spool_directory() const { return spool_.files(); }

  void close_for_changes() { spool_.close_for_changes(); }
  /// Commits what is pending.
  void merge();
  /// After the unmount: also takes the files that were still open, and throws if the disk has no room for
  /// some.
  void merge_last();
  /// After a change has found the disk full. One that `frees` room may spend the reserve.
  void make_room(bool frees);
  bool is_short_of_room() const { return is_short_of_room_; }

 private:
  /// Keeps other changes out, with the journal fit for more.
  std::unique_lock<std::recursive_mutex> begin();
  /// The node as it is now. Refuses a handle that another writer has outdated.
  Node current(Handle handle);
  std::string path_in(Handle directory, const std::string& name);
  void add_update(const Node& node, std::vector<SpoolOp>& ops);
  void record_attributes(const Node& node, bool needs_journal);
  /// Journals `ops` with the new time of the directories, and then lets `show` change the overlay.
  void record(std::vector<SpoolOp> ops, std::initializer_list<Handle> directories,
              const std::function<void(Overlay&)>& show);
  Node spool_content(Node node, uint64_t kept_bytes);
  void journal(const std::vector<SpoolOp>& ops);

  FileSystem& tree_;
  ContentOptions content_;
  Observer& observer_;
  SpoolDirectory spool_;
  std::recursive_mutex merging_;
  /// Ids that a commit has set aside, so that a new node has its lasting inode number at once.
  NodeId next_id_;
  NodeId end_id_;
  std::atomic<bool> has_news_ = true;
  bool has_merged_ = false;
  size_t files_left_ = 0;
  std::atomic<bool> is_short_of_room_ = false;
  /// Whether a merge could do more than the last one did, though nobody else has freed room.
  std::atomic<bool> has_changed_ = false;
};

}  // namespace sf
