#pragma once

#include <functional>

#include "bundle/sqlite.hpp"
#include "format/store_info.hpp"

namespace sf {

/// What tells a file on disk from another that took its name, or from itself after an edit.
struct DiskMark {
  uint64_t inode = 0;
  uint64_t size = 0;
  Timestamp mtime;
};
void fields(auto& io, Is<DiskMark> auto& mark) {
  io(mark.inode, mark.size, mark.mtime);
}

struct Placed {
  Entry entry;
  DiskMark mark;
  /// Of the file that this one replaces, which a crash may have left there.
  DiskMark replaced;
};
void fields(auto& io, Is<Placed> auto& placed) {
  io(placed.entry, placed.mark, placed.replaced);
}

/// What a mirror has put in its directory. Only one process can have it open.
class MirrorLedger {
 public:
  /// `path` must exist; an empty file starts a ledger. `owner` names the store and the directory.
  MirrorLedger(const std::string& path, const std::string& owner);

  /// The version that the directory had when a run last ended without a fault.
  TxnId complete_at();
  void set_complete_at(TxnId txn);

  std::optional<Placed> find(std::string_view path);
  void put(std::string_view path, const Placed& placed);
  void erase(std::string_view path);
  void scan_paths(const std::function<void(std::string_view)>& visit);
  /// Makes the changes so far durable.
  void commit();

 private:
  Database database_;
};

}  // namespace sf
