#pragma once

#include "content/chunk_reader.hpp"
#include "io/mapping.hpp"

namespace sf {

/// Where a chunk lies, in the form that a table of millions keeps.
struct CompactPlace {
  static constexpr uint32_t nowhere = UINT32_MAX;

  /// An index into the ChunkSources that go with it.
  uint32_t source = nowhere;
  uint32_t offset = 0;
  uint32_t stored = 0;
  uint32_t checksum = 0;
};

/// What many chunks have in common.
struct ChunkSource {
  uint64_t aggregate = 0;
  uint64_t dictionary = 0;
  uint64_t codec = 0;

  auto operator<=>(const ChunkSource&) const = default;
};

/// Turns chunk ids into places.
class PlaceFinder {
 public:
  explicit PlaceFinder(ChunkReader& chunks) : chunks_{chunks} {}

  /// Nowhere if the chunk is gone, has another length, or is in a solid frame. Call it within a scope of
  /// `bundle`.
  CompactPlace find(ChunkId chunk, uint64_t length, Bundle& bundle);
  const std::vector<ChunkSource>& sources() const { return sources_; }

 private:
  ChunkReader& chunks_;
  ChunkReader::SliceHandle slice_;
  /// Of `slice_`, by codec.
  std::array<uint32_t, 2> slice_sources_{};
  std::vector<ChunkSource> sources_;
  std::map<ChunkSource, uint32_t> known_sources_;
};

/// Reads chunks from mapped aggregates, with no system call, no query and no lock. So it is safe from any
/// thread, and in a child of fork(). A place is only a hint: whatever does not verify is left to a
/// ChunkReader.
class MappedChunks {
 public:
  MappedChunks(ChunkReader& chunks, std::span<const ChunkSource> sources);
  MappedChunks(const MappedChunks&) = delete;
  ~MappedChunks();

  /// Returns whether `into` now has the chunk's verified bytes.
  bool read(const CompactPlace& place, char* into, size_t length) const noexcept;
  /// Asks the processor for the first bytes.
  void prefetch(const CompactPlace& place) const noexcept;
  /// Asks the disk for all of them.
  void read_ahead(const CompactPlace& place) const noexcept;

 private:
  struct Aggregate {
    std::string path;
    mutable std::atomic<const Mapping*> mapping = nullptr;
    mutable std::atomic<bool> is_missing = false;
  };
  struct Source {
    const Aggregate* aggregate = nullptr;
    std::shared_ptr<const Dictionary> dictionary;
    Codec codec = Codec::raw;
  };

  static const Mapping* map(const Aggregate& aggregate) noexcept;
  std::string_view stored_bytes(const CompactPlace& place) const noexcept;

  std::map<uint64_t, Aggregate> aggregates_;
  std::vector<Source> sources_;
};

}  // namespace sf
