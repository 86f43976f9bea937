#pragma once

#include "bundle/bundle.hpp"

namespace sf {

/// A bundle that is being made beside its final path. Nobody sees it before it is whole.
class NewBundle {
 public:
  /// Removes what earlier attempts left when they were killed.
  NewBundle(std::string path, const StoreInfo& store, const std::string& data_location, const Access& access,
            const SharedFile::Options& options);
  /// Starts as a copy of `original`, which was opened privately.
  NewBundle(Bundle& original, const SharedFile::Options& options);

  Bundle& bundle() { return *bundle_; }
  /// Does now most of the waiting for the disk that the steps below need.
  void sync() { disk_.sync(temporary_->file()); }
  /// Returns false, and leaves it, if another process has made the bundle meanwhile.
  bool install();
  /// Takes the place of the bundle that is there. `bring_up_to_date` is called once nobody else can change
  /// that.
  void replace(const std::function<void()>& bring_up_to_date);

 private:
  void create(const Access& access);
  void finish();

  SharedFile::Options options_;
  Disk& disk_;
  std::string path_;
  std::optional<UnfinishedFile> temporary_;
  std::unique_ptr<Bundle> bundle_;
};

/// False also if that cannot be told.
bool is_bundle_of(const std::string& path, const StoreId& store);
/// Whether `path` is the bundle at `bundle`, or one of the files that come and go beside it.
bool belongs_to_bundle(std::string_view path, std::string_view bundle);

inline std::string default_data_location(const std::string& bundle) {
  return bundle + ".data";
}
std::string mirror_state_location(const std::string& bundle, const std::string& directory);
inline std::string spool_location(const std::string& bundle) {
  return bundle + ".spool";
}
/// The first file of a spool, which tells it from a user's directory of that name.
inline constexpr const char* spool_mark_name = "in-use";
inline constexpr const char* spool_files_name = "files";
bool has_spool(const std::string& bundle);
inline std::string bundle_reserve_location(const std::string& bundle) {
  return bundle + "-sftools-reserve";
}

}  // namespace sf
