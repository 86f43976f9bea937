#include "format/store_info.hpp"

#include "base/coding.hpp"
#include "format/features.hpp"
#include "format/json.hpp"
#include "format/names.hpp"

namespace sf {

std::string encode_store_info(const StoreId& id) {
  std::string json;
  JsonWriter{json}
      .number("format", format_version)
      .text("store", to_hex(bytes_of(id)))
      .number("fan_out", fan_out)
      .begin_array("features")
      .end_array()
      .end_line();
  return json;
}

void check_format_version(int64_t version, std::string_view object) {
  if (version < 1 || version > format_version) {
    throw Error{object,         ": is in format ",
                version,        ", and this version of sftools reads formats 1 to ",
                format_version, version > format_version ? "; upgrade sftools" : ""};
  }
}

StoreInfo decode_store_info(std::string_view json, std::string_view object) {
  JsonDocument document;
  int64_t version = 0;
  std::string hex;
  std::vector<std::string> features;
  try {
    const JsonObject info = document.parse(json);
    version = info.integer("format").value_or(0);
    hex = info.text("store").value_or("");
    if (version <= format_version) features = info.texts("features");
  } catch (const Error& error) {
    throw DamageError{object, ": ", error.what()};
  }
  check_format_version(version, object);
  for (const std::string& feature : features) require_feature(feature, object);
  StoreId id{};
  for (size_t at = 0; at < id.size() && 2 * at + 2 <= hex.size(); ++at) {
    std::from_chars(hex.data() + 2 * at, hex.data() + 2 * at + 2, reinterpret_cast<unsigned char&>(id[at]),
                    16);
  }
  if (to_hex(bytes_of(id)) != hex) throw DamageError{object, ": has no valid store id"};
  return {id, version};
}

std::string aggregate_header(const StoreId& store, AggregateId id) {
  return concat("SFAGGR01", bytes_of(store), bytes_of(id.value));
}

}  // namespace sf
