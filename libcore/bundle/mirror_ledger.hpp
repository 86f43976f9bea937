#pragma once

#include <functional>

#include "bundle/known_history.hpp"
#include "bundle/sqlite.hpp"
#include "format/layout.hpp"
#include "format/store_info.hpp"

namespace sf {

/// What tells a file on disk from another that took its name, or from itself after an edit.
struct DiskMark {
  uint64_t inode = 0;
  uint64_t size = 0;
  Timestamp mtime;
  /// When it was last known to have its content; 0 if that is not known.
  Timestamp ctime;
  /// Of a regular file. They decide when the ctime does not. Release 1.0 kept none.
  std::optional<ContentChecksums> checksums;
};

struct Placed {
  Entry entry;
  DiskMark mark;
  /// Of the file that this one replaces, which a crash may have left there.
  DiskMark replaced;
};

/// What a mirror has put in its directory. Only one process can have it open.
class MirrorLedger {
 public:
  /// `path` must exist; an empty file starts a ledger. `owner` names the store and the directory.
  MirrorLedger(const std::string& path, const std::string& owner);

  /// The version that the directory had when a run last ended without a fault.
  TxnId complete_at();
  void set_complete_at(TxnId txn);
  /// The history whose transaction, node and chunk numbers the ledger uses; nothing if that is not known.
  std::optional<HistoryMark> history();
  void set_history(const HistoryMark& history);

  std::optional<Placed> find(std::string_view path);
  void put(std::string_view path, const Placed& placed);
  void erase(std::string_view path);
  bool empty() { return !database_.value<bool>("SELECT 1 FROM placed"); }
  void scan_paths(const std::function<void(std::string_view)>& visit);
  /// Makes the changes so far durable.
  void commit();

 private:
  Database database_;
};

}  // namespace sf
