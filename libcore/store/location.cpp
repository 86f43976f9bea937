#include "store/location.hpp"

#include <unistd.h>

#include <filesystem>

#include "base/entry_path.hpp"
#include "format/names.hpp"
#include "store/bundle_file.hpp"

namespace sf {
namespace {

constexpr size_t longest_store_info = 4 * KiB;

constexpr std::string_view home_mark = "/./";

std::string follow_way(std::string_view from, std::string_view way) {
  std::string path = (std::filesystem::path{concat(from, '/')} / way).lexically_normal();
  if (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

bool is_copy(const std::string& candidate, const std::string& location, const StoreId& store) {
  return holds_store(candidate, store) && resolved_path(candidate) != resolved_path(location);
}

/// Release 1.0 recorded only the whole path. Any tail of it may have been copied along, to any directory
/// above the bundle that is not above the original too.
std::string find_copied_tail(std::string above, const std::string& recorded, const StoreId& store) {
  for (; above != "/" && !is_beneath(recorded, above); above = directory_of(above)) {
    for (std::string_view tail = recorded; take_name(tail), !tail.empty();) {
      if (std::string candidate = join_path(above, tail); is_copy(candidate, recorded, store))
        return candidate;
    }
  }
  return "";
}

}  // namespace

std::string store_info_text(Storage& storage) {
  if (std::optional<std::string> json = storage.read_start(store_info_name, longest_store_info))
    return std::move(*json);
  throw MissingError{storage.describe(store_info_name), ": is missing"};
}

std::optional<StoreInfo> read_store_info(Storage& storage) {
  const std::optional<std::string> json = storage.read_start(store_info_name, longest_store_info);
  return json ? std::optional{decode_store_info(*json, storage.describe(store_info_name))} : std::nullopt;
}

void replace_store_info(Storage& storage, std::string_view json) {
  const std::unique_ptr<Upload> upload = storage.upload();
  upload->write(0, json);
  upload->replace(store_info_name);
  storage.forget();
}

bool holds_store(const std::string& directory, const StoreId& store) {
  if (::access(join_path(directory, store_info_name).c_str(), R_OK) != 0) return false;
  try {
    const std::optional<StoreInfo> info = read_store_info(*open_storage(directory));
    return info && info->id == store;
  } catch (const Error&) {
    return false;
  }
}

std::string location_to_record(const std::string& bundle, const std::string& location) {
  if (is_url(location)) return location;
  const std::filesystem::path directory = resolved_path(location);
  if (directory == resolved_path(default_data_location(bundle))) return "";
  const std::string home = resolved_path(directory_of(bundle));
  return concat(home == "/" ? "" : home, home_mark, directory.lexically_relative(home).string());
}

RecordedLocation find_recorded_location(const std::string& bundle, const std::string& recorded,
                                        const StoreId& store) {
  if (recorded.empty()) return {default_data_location(bundle)};
  if (is_url(recorded)) return {recorded};
  const std::string here = resolved_path(directory_of(bundle));
  const size_t mark = recorded.find(home_mark);
  const std::string by_default = default_data_location(bundle);
  if (mark == std::string::npos) {
    return {recorded,
            is_copy(by_default, recorded, store) ? by_default : find_copied_tail(here, recorded, store)};
  }
  const std::string way = recorded.substr(mark + home_mark.size());
  const std::string original = follow_way(recorded.substr(0, mark), way);
  const std::string beside = follow_way(here, way);
  const std::string location = beside != original && holds_store(beside, store) ? beside : original;
  return {location, is_copy(by_default, location, store) ? by_default : ""};
}

}  // namespace sf
