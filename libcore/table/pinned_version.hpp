#pragma once

#include "base/per_process.hpp"
#include "read/reader.hpp"

namespace sf {

/// One version of a store, for a program that forks, or that hands it to other processes. Each process opens
/// the store for itself, when it first has to.
class PinnedVersion {
 public:
  /// The address may have a data location in place of its bundle. `name` is a tag or a number, or empty.
  PinnedVersion(StoreAddress address, std::string_view name);
  /// The version that another of these has.
  PinnedVersion(StoreAddress address, HistoryMark mark, TxnId purge)
      : address_{std::move(address)}, mark_{mark}, purge_{purge} {}

  /// It does not depend on the working directory.
  const StoreAddress& address() const { return address_; }
  HistoryMark mark() const { return mark_; }
  /// The last one before it was opened. A later one may have changed the version.
  TxnId purge() const { return purge_; }
  /// Throws if the store no longer has this version.
  const Reader& reader();

 private:
  struct Opened {
    explicit Opened(const StoreAddress& address);
    std::unique_ptr<Store> store;
    std::optional<Reader> reader;
  };

  StoreAddress address_;
  HistoryMark mark_;
  TxnId purge_;
  PerProcess<Opened> opened_;
};

}  // namespace sf
