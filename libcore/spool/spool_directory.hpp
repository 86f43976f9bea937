#pragma once

#include "base/coding.hpp"
#include "io/directory.hpp"
#include "store/store.hpp"

namespace sf {

/// One change that a mount has made and that the store does not have yet.
struct SpoolOp {
  enum class Kind : uint8_t { create, update, link, move, remove };
  Kind kind = Kind::create;
  /// The node, and the path that the change gives it or takes from it.
  Entry entry;
  /// The old path of a move, or a path that the node has for a link.
  std::string from;
  /// The node's content, size and time are those of its file in the spool.
  bool has_content = false;
  /// The directories of the two paths, where they are known.
  NodeId parent;
  NodeId from_parent;
};
void fields(auto& io, Is<SpoolOp> auto& op) {
  io(op.kind, op.entry, op.from, op.has_content, op.parent, op.from_parent);
}

/// A writable mount's pending work: journals of its changes, and an ordinary file for each node that it
/// wrote.
class SpoolDirectory {
 public:
  /// Waits for a mount that is finishing. Throws BusyError if one is at work.
  explicit SpoolDirectory(Store& store);
  static bool exists(const Store& store);

  /// Says that no more changes will come, so that others wait for the last merge instead of giving up.
  void close_for_changes() { in_use_ = {}; }

  const File& files() const { return files_; }
  static std::string file_name(NodeId id) { return concat(id); }
  /// Starts the node's file, empty. It gets its name from keep_file.
  File start_file();
  /// With `durably`, a power cut cannot leave the name with only a part of the content.
  void keep_file(File& file, NodeId id, bool durably);
  File create_file(NodeId id);
  /// Removes the files that no pending change needs.
  void sweep();

  /// The changes that no transaction has, oldest first.
  const std::vector<SpoolOp>& pending() const { return pending_; }
  /// Names the pending changes, for the transaction that merges them.
  const std::string& token() const { return token_; }
  void append(std::span<const SpoolOp> ops);
  /// Makes a file of the spool durable, with its name.
  void sync_file(const File& file);
  /// Makes the journal, and the names of the files, durable.
  void sync();

  /// Writes the journal that follows the merge, durably, before that commits. It starts with what stays
  /// pending.
  void prepare_next(const std::vector<SpoolOp>& carried);
  /// The merge has committed, so the prepared journal replaces all before it.
  void switch_to_next(std::vector<SpoolOp> carried);
  /// The merge has failed for want of room. Returns whether it has surely not committed, and then forgets the
  /// prepared journal.
  bool take_back_next();
  /// A merge has failed, and may or may not have committed. No change may be appended before recover().
  void mark_in_doubt() { in_doubt_ = true; }
  bool is_in_doubt() const { return in_doubt_; }
  /// Asks the store which journals it has, and starts one after all others.
  void recover();

 private:
  std::vector<uint64_t> journal_numbers() const;
  std::string journal_path(uint64_t number) const;
  File create_anew(const std::string& path);
  void open_next();
  std::string read_journal(uint64_t number, std::vector<SpoolOp>& ops, HistoryMark& seen) const;
  std::string framed(std::span<const SpoolOp> ops) const;

  Store& store_;
  Disk& disk_;
  Access access_;
  File directory_;
  File in_use_;
  File lock_;
  File files_;
  std::vector<SpoolOp> pending_;
  uint64_t number_ = 0;
  File journal_;
  uint64_t journal_size_ = 0;
  std::string token_;
  File next_journal_;
  std::string next_token_;
  std::atomic<bool> in_doubt_ = false;
};

}  // namespace sf
