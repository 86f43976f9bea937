#pragma once

#include <chrono>

#include "pack/pack.hpp"

namespace sf {

/// A pack of files that a program hands over one by one. The pack runs on threads of its own, a few megabytes
/// behind. Safe to use from several threads.
class StreamedPack {
 public:
  /// Makes the store if need be. Of `request`, the sources are left aside.
  StreamedPack(const StoreAddress& address, PackRequest request);
  StreamedPack(const StreamedPack&) = delete;
  /// Unless finish() has returned true, it sets no tag, and leaves out the files that are not committed yet.
  ~StreamedPack();

  /// Never waits. Returns false if the caller should call wait_for_room() before it adds more.
  bool add(std::string_view path, std::string_view content, uint32_t permissions,
           std::optional<Timestamp> mtime);
  /// These return false if the time has passed first, and throw what has made the pack fail.
  bool wait_for_room(std::chrono::milliseconds time);
  /// Makes all the files durable. Throws if any could not be stored.
  bool finish(std::chrono::milliseconds time);
  /// The version that holds the files, once finish() has returned true.
  TxnId txn() const;

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace sf
