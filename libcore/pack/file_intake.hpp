#pragma once

#include "io/stat_queue.hpp"
#include "pack/intake.hpp"

namespace sf {

/// A source's name, split into the part that tar would drop and the part that it would store.
struct SplitName {
  std::string_view dropped;
  std::string_view kept;

  static SplitName of(std::string_view source);
};

/// Finds what is new or changed among files on disk.
class FileIntake {
 public:
  FileIntake(Store& store, Intake& intake);

  /// Throws if mirroring this operand would empty its part of the store.
  void refuse_if_empty(const std::string& operand);
  void add(const std::string& given, bool descend);
  void drain() { queue_.drain(); }

 private:
  std::string on_disk(const std::string& given) const;
  std::string path_in_store(const std::string& given) const;
  std::optional<SourceName> locate(const std::string& path);
  bool is_own(const SourceName& source) const;
  void walk(const SourceName& top, const std::string& path);
  void compare(StatQueue::Item& candidate);
  bool is_current(const Entry* previous, const Entry& entry);
  bool add_as_link(PackItem& item, const Entry* previous);

  Intake& intake_;
  const PackRequest& request_;
  std::string bundle_name_;
  FileIdentity bundle_;
  FileIdentity bundle_directory_;
  std::optional<FileIdentity> data_directory_;
  std::vector<std::string> own_trees_;
  std::vector<uint64_t> own_mounts_;
  Timestamp old_enough_;
  /// Null for one that belongs to the store.
  std::unordered_map<std::string, std::shared_ptr<const KnownDirectory>> directories_;
  /// For each file with several names, the first that was met.
  ScratchMap first_names_;
  StatQueue queue_;
};

}  // namespace sf
