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

/// A connection to a bundle, for one thread at a time. If the file is replaced, the next scope is in the new
/// one.
class Bundle {
 public:
  /// Refuses, untouched, a file that is not a bundle.
  static std::unique_ptr<Bundle> open(
      const std::string& path, Disk& disk = Disk::real(),
      std::shared_ptr<KnownHistory> history = std::make_shared<KnownHistory>());
  /// Turns an empty file, which nobody else knows of, into a bundle. An empty path gives a temporary one.
  static std::unique_ptr<Bundle> create(const std::string& path, const StoreId& store,
                                        const std::string& data_location, int64_t format = format_version,
                                        Disk& disk = Disk::real());
  /// Whether the file starts as a bundle does, however damaged the rest is.
  static bool is_bundle(const std::string& path);
  /// A temporary bundle of no store, for building a tree in.
  static std::unique_ptr<Bundle> scratch() { return create("", {}, ""); }
  /// A temporary copy that this process may change.
  std::unique_ptr<Bundle> private_copy();

  /// Holds SQLite's shared lock, and with it one state. Scopes nest; keep them short.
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
    explicit Writing(Bundle& bundle);
    Writing(const Writing&) = delete;
    ~Writing();
    void commit();

   private:
    Bundle& bundle_;
  };

  /// As of the latest scope.
  BundleState& state() { return state_; }
  /// As of now.
  const BundleState& fresh_state();
  int64_t format() const { return format_; }
  bool keeps_root() const { return format_ >= first_format_with_root; }
  Database& database() { return database_; }
  const std::string& name() const { return database_.name(); }

  /// Valid until the next call.
  const Attributes& attributes(int64_t id);
  /// The id of this set, which is added if it is new.
  int64_t intern(const Attributes& attributes);
  void forget_attributes();

  uint64_t size_in_bytes();
  /// Gives free pages back to the file system. `thorough` also repacks pages that are partly empty.
  void shrink(bool thorough);
  /// Throws DamageError unless SQLite finds its own structures sound.
  void check_structure();

  Bundle(const std::string& path, Disk& disk) : database_{path, disk} {}

 private:
  void check_header();
  void begin(bool writes);
  void tune(bool writes);
  bool follow_replacement();
  void load_state();

  Database database_;
  int64_t format_ = format_version;
  BundleState state_;
  /// Null for a bundle that no other process knows of.
  std::shared_ptr<KnownHistory> history_;
  bool is_history_checked_ = false;
  int depth_ = 0;
  uint64_t scopes_ = 0;
  bool tuned_for_writing_ = false;
  std::unordered_map<int64_t, Attributes> attributes_;
  std::pair<int64_t, const Attributes*> last_attributes_{0, nullptr};
};

}  // namespace sf
