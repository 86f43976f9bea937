#pragma once

#include "io/stat_queue.hpp"
#include "pack/intake.hpp"
#include "pack/sources.hpp"

namespace sf {

/// Finds what is new or changed among files on disk.
class FileIntake {
 public:
  FileIntake(Sources& sources, Intake& intake);

  void add_operand(const std::string& given);
  /// A listed directory is not descended into.
  void add_listed(const std::string& given);
  void drain();

 private:
  std::optional<std::pair<SourceName, std::string>> locate(const std::string& given);
  void walk(const SourceName& top, const std::string& path);
  void compare(StatQueue::Item& candidate);

  void take_back_name(PackItem& item) const;
  bool is_current(const Entry* previous, const Entry& entry);
  bool add_as_link(PackItem& item, const Entry* previous);

  Sources& sources_;
  Intake& intake_;
  const PackRequest& request_;
  Timestamp start_ = Timestamp::now();
  uint64_t listed_own_files_ = 0;
  std::set<std::string> operand_paths_;
  /// For each file with several names, the first that was met.
  ScratchMap first_names_;
  StatQueue queue_;
};

}  // namespace sf
