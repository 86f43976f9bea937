#pragma once

#include "bundle/known_history.hpp"
#include "bundle/sqlite.hpp"
#include "format/records.hpp"
#include "format/store_info.hpp"

namespace sf {

struct BundleState {
  StoreId store{};
  std::string data_location;  ///< empty for the default
  TxnId head;
  Retention retention;
  Counters next;
  /// Follows every row that refers to content, so that rows lost to damage are noticed before data is
  /// deleted.
  int64_t reference_sum = 0;
};

/// What a process's connections to one bundle have in common.
struct BundleOptions {
  SharedFile::Options file;
  /// For messages, in place of the path.
  std::string shown_name;
  std::shared_ptr<KnownHistory> history = std::make_shared<KnownHistory>();
};

/// A connection to a bundle, for one thread at a time. If the file is replaced, the next scope is in the new
/// one.
class Bundle {
 public:
  /// Refuses, untouched, a file that is not a bundle.
  static std::unique_ptr<Bundle> open(const std::string& path, const BundleOptions& options);
  static std::unique_ptr<Bundle> open(const std::string& path);
  /// The bundle as it is now, with changes that only this connection sees. Nothing is copied.
  static std::unique_ptr<Bundle> open_privately(const std::string& path, const BundleOptions& options);
  /// Turns an empty file, which nobody else knows of, into a bundle. An empty path gives a temporary one.
  static std::unique_ptr<Bundle> create(const std::string& path, const StoreId& store,
                                        const std::string& data_location, int64_t format = format_version,
                                        Disk& disk = Disk::real());
  /// A bundle that nobody else knows of yet, as one that create() has made.
  static std::unique_ptr<Bundle> open_unpublished(const std::string& path, int64_t format, Disk& disk);
  /// Whether the file starts as a bundle does, however damaged the rest is.
  static bool is_bundle(const std::string& path);
  /// A temporary bundle of no store, for building a tree in.
  static std::unique_ptr<Bundle> scratch() { return create("", {}, ""); }

  /// Holds one state. Scopes nest. Keep them short: a long one costs the next writer a copy of the bundle.
  class Reading {
   public:
    explicit Reading(Bundle& bundle);
    Reading(const Reading&) = delete;
    ~Reading();

   private:
    Bundle& bundle_;
  };

  /// Changes last only if commit() is called.
  class Writing {
   public:
    /// With `wait_seconds`, it waits no longer than that for another writer.
    explicit Writing(Bundle& bundle, std::optional<double> wait_seconds = {});
    Writing(const Writing&) = delete;
    ~Writing();
    /// Ends the changes and finds the room for them, so that commit() has little left to do or to fail at.
    void prepare();
    void commit();

   private:
    void end_changes();

    Bundle& bundle_;
    bool is_prepared_ = false;
    bool is_committed_ = false;
  };

  /// As of the latest scope.
  BundleState& state() { return state_; }
  /// As of now.
  const BundleState& fresh_state();
  int64_t format() const { return format_; }
  bool is_in_format_1() const { return format_ == 1; }
  /// Within a Writing scope. It does nothing to a bundle that is in the newest format.
  void upgrade();
  bool can_write() const { return !file_ || file_->can_write(); }
  Database& database() { return database_; }
  const std::string& path() const { return database_.name(); }
  const std::string& name() const { return shown_name_.empty() ? path() : shown_name_; }

  /// Valid until the next call.
  const Attributes& attributes(int64_t id);
  /// The id of this set, which is added if it is new.
  int64_t intern(const Attributes& attributes);
  void forget_attributes();

  uint64_t size_in_bytes();
  /// Gives free pages back to the file system. `thorough` also repacks pages that are partly empty, which
  /// needs room for a second copy.
  void shrink(bool thorough);
  /// Writes a bundle that was opened privately to an empty file.
  void copy_to(const File& file);
  /// Throws DamageError unless SQLite finds its own structures sound.
  void check_structure();

  Bundle(const std::string& path, Disk& disk) : database_{path, disk} {}
  explicit Bundle(std::unique_ptr<SharedFile> file) : file_{std::move(file)}, database_{*file_} {}

 private:
  void check_header();
  void begin(bool writes, std::optional<double> wait_seconds = {});
  void enter_file(bool writes, std::optional<double> wait_seconds);
  void end();
  void tune(bool writes);
  void load_state();

  /// Null for a bundle that no other process knows of.
  std::unique_ptr<SharedFile> file_;
  Database database_;
  std::string shown_name_;
  /// Unset while SQLite may remember pages that the file does not have.
  bool is_connected_ = false;
  int64_t format_ = format_version;
  BundleState state_;
  /// Null where other connections do not see the same.
  std::shared_ptr<KnownHistory> history_;
  bool is_history_checked_ = false;
  bool features_are_known_ = false;
  int depth_ = 0;
  uint64_t scopes_ = 0;
  bool tuned_for_writing_ = false;
  std::unordered_map<int64_t, Attributes> attributes_;
  std::pair<int64_t, const Attributes*> last_attributes_{0, nullptr};
};

}  // namespace sf
