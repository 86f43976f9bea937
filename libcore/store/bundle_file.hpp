#pragma once

#include "bundle/bundle.hpp"

namespace sf {

/// A bundle that is being made beside its final path. Nobody sees it before it is whole.
class NewBundle {
 public:
  NewBundle(std::string path, const StoreId& store, const std::string& data_location, Disk& disk);
  NewBundle(const NewBundle&) = delete;
  ~NewBundle();

  Bundle& bundle() { return *bundle_; }
  /// Leaves a bundle that another process has made meanwhile.
  void install();
  void replace();

 private:
  void finish();

  Disk& disk_;
  std::string path_;
  std::string temporary_;
  std::unique_ptr<Bundle> bundle_;
};

/// Whether `name` is the bundle called `bundle_name`, or one of the files that come and go beside it.
bool belongs_to_bundle(std::string_view name, std::string_view bundle_name);

inline std::string default_data_location(const std::string& bundle) {
  return bundle + ".data";
}
std::string mirror_state_location(const std::string& bundle, const std::string& directory);
inline std::string spool_location(const std::string& bundle) {
  return bundle + ".spool";
}

}  // namespace sf
