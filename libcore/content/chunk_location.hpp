#pragma once

#include "format/json.hpp"
#include "format/slice.hpp"

namespace sf {

/// Where a piece of a file lies, for a program that reads aggregates by itself.
struct ChunkLocation {
  AggregateId aggregate;
  uint64_t offset = 0;  ///< in the aggregate
  uint32_t stored = 0;
  uint32_t length = 0;  ///< once decoded
  Codec codec = Codec::raw;
  DictionaryId dictionary;    ///< 0 if decoding needs none
  uint32_t frame_offset = 0;  ///< among the decoded bytes of a solid frame

  static ChunkLocation of(const Slice& slice, ChunkId chunk);
  std::string_view codec_name() const {
    return codec == Codec::raw ? "raw" : codec == Codec::zstd ? "zstd" : "solid";
  }
  /// The members that listings and streams share.
  void write(JsonWriter& json) const;
};

}  // namespace sf
