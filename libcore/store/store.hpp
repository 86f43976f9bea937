#pragma once

#include <atomic>
#include <mutex>

#include "base/observer.hpp"
#include "log/log.hpp"
#include "store/location.hpp"
#include "store/rebuild.hpp"

namespace sf {

/// A bundle and its data location. Safe to use from several threads.
class Store {
 public:
  /// What to do if there is no bundle.
  enum class IfAbsent : uint8_t {
    fail,
    fetch,   ///< make it from the store in the data location
    create,  ///< the same, and start a store if there is none
  };
  explicit Store(const StoreAddress& address, IfAbsent if_absent = IfAbsent::fail);

  /// What IfAbsent::create would give, without making anything.
  static std::unique_ptr<Store> preview(const StoreAddress& address);

  /// The use of one connection. Give it back before waiting for another thread.
  class Lease {
   public:
    Lease(Store& store, std::unique_ptr<Bundle> pooled) : store_{store}, pooled_{std::move(pooled)} {}
    explicit Lease(Store& store) : store_{store}, private_lock_{store.private_mutex_} {}
    Lease(Lease&&) = default;
    ~Lease();
    Bundle& operator*() const { return pooled_ ? *pooled_ : *store_.private_; }
    Bundle* operator->() const { return &**this; }

   private:
    Store& store_;
    std::unique_ptr<Bundle> pooled_;
    std::unique_lock<std::recursive_mutex> private_lock_;
  };
  Lease borrow();
  /// Calls `read` with a bundle, in one Reading scope.
  template <class Read>
  auto read(Read read) {
    const Lease bundle = borrow();
    const Bundle::Reading scope{*bundle};
    return read(*bundle);
  }
  /// The state that the log has now: the bundle if that is current, else a private view of it.
  Lease newest();
  /// Brings the bundle up to date with the log.
  void pull();
  /// The same for a follower, whose bundle may be about to be rebuilt.
  void pull_unless_gone();
  /// The same, unless opening the store has just done it.
  void pull_after_opening();
  /// Call this after start_writing(). It makes no request if that has just made them.
  LogEnd catch_up_to_write(Bundle& bundle);
  /// Catches up with the log: in the bundle if it can be written, else in a private view that borrow() lends
  /// from then on. It leaves the bundle to a writer that is at work on it.
  void follow();
  /// The same, but never in the bundle itself.
  void follow_privately();

  /// The state that the log has now, with changes that only the caller sees.
  std::unique_ptr<Bundle> private_bundle();

  Storage& storage() { return *storage_; }
  const std::string& data_location() const { return storage_->location(); }
  /// For a reader whose process is about to end. Closing its connections is a good part of a short run.
  void leave_connections_open();
  bool is_remote() const { return storage_->is_remote(); }
  Log log() { return {*storage_, id_}; }
  const StoreId& id() const { return id_; }
  const StoreAddress& address() const { return address_; }
  const SharedFile::Options& file_options() const { return bundle_options_.file; }
  Disk& disk() const { return *address_.disk; }
  /// The latest transaction that this process has seen in the bundle.
  HistoryMark last_seen() const { return bundle_options_.history->last(); }
  /// The bundle's path, with a symlink resolved.
  const std::string& path() const { return path_; }
  /// What messages call the store.
  const std::string& name() const { return address_.found_store || path_.empty() ? data_location() : path_; }
  bool uses_default_location() const;
  /// Whether the data location is the one that the bundle has without --data.
  bool uses_own_location();
  /// Makes the data location the bundle's own, if that one no longer holds the store or is in doubt. Returns
  /// whether it did.
  bool adopt_location();
  /// For the files beside the bundle.
  Access access() const { return Access::of(path_).value_or(Access{}); }
  /// Sets room aside for the commits that free space, on the disks of the data and of the bundle.
  void keep_reserve();
  /// Returns whether there was a reserve to give up.
  bool release_reserve();
  /// Whether a local path is the bundle, a file beside it that is the store's, or lies in the data location.
  bool owns(const std::string& path) const;
  /// Throws unless the data location holds this store.
  void check_pairing();
  /// Throws unless this process may write to the store.
  Claims start_writing();
  /// Waits for the writers' lock. Throws BusyError.
  std::unique_ptr<WriterLock> lock() { return storage_->lock(address_.patience); }

 private:
  /// Without `info` the store is empty.
  Store(std::shared_ptr<Storage> storage, std::optional<StoreInfo> info);
  /// Returns nothing if another process has made it meanwhile.
  std::optional<LogEnd> make_bundle(IfAbsent if_absent);
  LogEnd catch_up(Bundle& bundle, std::optional<double> wait_seconds = {});
  void open_bundle();
  void open_cached_bundle();
  void update_cached_bundle();
  void refuse_lost_end(Bundle& witness, const std::string& operand);
  RecordedLocation own_location();

  StoreAddress address_;
  std::string path_;
  std::shared_ptr<Storage> storage_;
  StoreId id_{};
  std::string rival_location_;
  std::atomic<bool> paired_ = false;
  /// Set while a look at a remote log has not served a caller yet.
  std::optional<LogEnd> unused_look_;
  BundleOptions bundle_options_;
  std::mutex pool_mutex_;
  std::vector<std::unique_ptr<Bundle>> pool_;
  std::recursive_mutex private_mutex_;
  std::unique_ptr<Bundle> private_;
  std::atomic<bool> only_private_ = false;
};

}  // namespace sf
