#include "store/other_bundles.hpp"

#include "store/user_bundles.hpp"

namespace sf {

std::optional<std::string> bundle_beside(const Store& store) {
  const std::string& location = store.data_location();
  const std::string suffix = default_data_location("");
  if (store.is_remote() || !location.ends_with(suffix)) return std::nullopt;
  const std::string bundle = location.substr(0, location.size() - suffix.size());
  if (!is_bundle_of(bundle, store.id())) return std::nullopt;
  return store.path().empty() || resolved_path(bundle) != resolved_path(store.path()) ? std::optional{bundle}
                                                                                      : std::nullopt;
}

std::vector<std::string> bundles_with_spool(const Store& store) {
  std::vector<std::string> bundles{store.path()};
  if (const auto beside = bundle_beside(store)) bundles.push_back(*beside);
  if (const std::string lasting = lasting_bundle(store.id(), store.data_location()); lasting != store.path())
    bundles.push_back(lasting);
  std::erase_if(bundles, [](const std::string& bundle) { return bundle.empty() || !has_spool(bundle); });
  return bundles;
}

}  // namespace sf
