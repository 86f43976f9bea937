#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/error.hpp"
#include "io/lock.hpp"
#include "io/reserve.hpp"
#include "storage/claims.hpp"

namespace sf {

/// What S3 takes in one request. It holds for directories too, so that any store can be copied to a bucket.
inline constexpr uint64_t largest_object = 5'000'000'000;

/// An object being written. Nobody sees it before it is published, and dropping it leaves nothing.
class Upload {
 public:
  virtual ~Upload() = default;

  virtual void write(uint64_t offset, std::string_view bytes) = 0;
  /// For reading what has been written, from any thread, until it is published.
  virtual File reopen() const = 0;
  /// Makes the whole object durable as `name`. If that is taken it returns false, and can be called again.
  virtual bool publish(const std::string& name) = 0;
  /// Makes it durable as `name`, in place of what was there.
  virtual void replace(const std::string& name) = 0;
  /// The published object's inode number or ETag.
  virtual std::string storage_id() const = 0;
};

struct ObjectInfo {
  std::string name;  ///< relative to the folder that was listed
  uint64_t size = 0;
  int64_t modified = 0;    ///< seconds since the epoch
  std::string storage_id;  ///< inode number or ETag
};

/// Keeps other writers waiting, as far as the back end can, for as long as it exists.
class WriterLock {
 public:
  virtual ~WriterLock() = default;
};

/// A data location: named objects that never change. Safe to use from several threads.
/// "Absent" is only ever the back end's definite answer; every doubt is an exception.
class Storage {
 public:
  virtual ~Storage() = default;

  /// The path or URL.
  virtual const std::string& location() const = 0;
  /// Whether a request is a network round trip.
  virtual bool is_remote() const = 0;
  virtual bool can_list() const { return true; }

  /// Whether claims reach every writer, so that what is neither committed nor claimed is a dead writer's.
  virtual bool claims_reach_all() const { return false; }
  /// Who may use the store, where that is a matter of modes.
  virtual std::optional<Access> access() const { return std::nullopt; }

  /// Returns less than `length` only at the object's end. Throws MissingError.
  virtual size_t read(const std::string& name, uint64_t offset, char* into, size_t length) = 0;
  /// Reads a range of an object that may change. Returns false unless it is all there and the object has this
  /// id.
  virtual bool read_if_unchanged(const std::string& name, const std::string& storage_id, uint64_t offset,
                                 char* into, size_t length);
  /// Says that this range is about to be read.
  virtual void prefetch(const std::string& /*name*/, uint64_t /*offset*/, uint64_t /*length*/) {}
  virtual std::optional<ObjectInfo> find(const std::string& name) = 0;
  /// Visits all objects beneath `folder`, at any depth.
  virtual void scan(const std::string& folder, const std::function<void(ObjectInfo)>& visit) = 0;
  /// The names in a flat folder that sort after `name`. A back end that lists in order may stop once it has
  /// the first `enough`.
  virtual std::vector<std::string> names_after(const std::string& folder, const std::string& name,
                                               size_t enough);

  /// Forgets what was read, so that the next read sees what is there now.
  virtual void forget() {}

  /// Throws if prepare() would, and changes nothing.
  virtual void check_unused() {}
  /// Makes the location fit to hold a store, or throws.
  virtual void prepare() = 0;
  /// Call this before the first upload. It throws if the location cannot be written safely.
  virtual Claims start_writing() { return {}; }
  /// Throws BusyError.
  virtual std::unique_ptr<WriterLock> lock(const Patience& patience) = 0;
  virtual std::unique_ptr<Upload> upload() = 0;
  /// For a full disk: an object that stays in `directory`, on another disk, until bring_home() is called.
  virtual std::unique_ptr<Upload> upload_to_spare(const std::string& /*directory*/) { return upload(); }
  /// Does nothing for an object that was not uploaded so.
  virtual void bring_home(const std::string& /*name*/) {}
  /// Makes durable what another writer published in `folder`, in case it died first.
  virtual void sync(const std::string& /*folder*/) {}
  /// Does nothing if the object is gone.
  virtual void remove(const std::string& name) = 0;

  /// Sets aside room for the commits that free space on a full disk.
  virtual void keep_reserve(Reserve::Size /*size*/) {}
  /// Returns whether there was a reserve to give up.
  virtual bool release_reserve() { return false; }

  std::vector<ObjectInfo> list(const std::string& folder);
  /// In any order, and in parallel where a request is a round trip.
  void remove_all(const std::vector<std::string>& names);
  std::string describe(const std::string& name) const { return concat(location(), '/', name); }
  /// Throws DamageError if the object ends early.
  void read_exactly(const std::string& name, uint64_t offset, char* into, size_t length);
  /// The first `limit` bytes at most, or nothing if the object is absent.
  std::optional<std::string> read_start(const std::string& name, size_t limit);
};

bool is_url(std::string_view location);

/// How to write to a location that is a directory.
struct DirectoryOptions {
  Disk* disk = &Disk::real();
  /// For a store that is started there.
  Sharing sharing = Sharing::nobody;
};

/// Touches nothing before the first request.
std::shared_ptr<Storage> open_storage(const std::string& location, const DirectoryOptions& directory = {});

}  // namespace sf
