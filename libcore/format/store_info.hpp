#pragma once

#include <string>

#include "base/hash.hpp"
#include "base/ids.hpp"

namespace sf {

inline constexpr int64_t format_version = 1;

using StoreId = Digest;

/// The content of store.json.
std::string encode_store_info(const StoreId& id);
/// `object` names the file in errors.
StoreId decode_store_info(std::string_view json, std::string_view object);
/// Refuses a format that this version cannot read.
void check_format_version(int64_t version, std::string_view object);

inline constexpr size_t aggregate_header_size = 32;
std::string aggregate_header(const StoreId& store, AggregateId id);

}  // namespace sf
