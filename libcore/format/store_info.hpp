#pragma once

#include <string>

#include "base/hash.hpp"
#include "base/ids.hpp"

namespace sf {

/// Of new stores. One in format 1 stays so until it is upgraded.
inline constexpr int64_t format_version = 2;

using StoreId = Digest;

/// The content of store.json.
struct StoreInfo {
  StoreId id{};
  int64_t format = format_version;
};

std::string encode_store_info(const StoreId& id);
/// `object` names the file in errors.
StoreInfo decode_store_info(std::string_view json, std::string_view object);
/// Refuses a format that this version cannot read.
void check_format_version(int64_t version, std::string_view object);

inline constexpr size_t aggregate_header_size = 32;
std::string aggregate_header(const StoreId& store, AggregateId id);

}  // namespace sf
