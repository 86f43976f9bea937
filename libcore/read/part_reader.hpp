#pragma once

#include "store/chunk_reader.hpp"

namespace sf {

/// A range of a file, which is read whole or not at all.
struct Part {
  Entry entry;
  uint64_t offset = 0;
  uint64_t length = 0;
  bool first = true;  ///< of the parts that were asked for together
  bool last = true;
  bool hole = false;  ///< all zeros, and so without `bytes`
  std::string_view bytes;
  std::exception_ptr error;
};

class Origins;

/// Reads ranges of files, packed or imported. Safe to use from several threads.
class PartReader {
 public:
  explicit PartReader(Store& store);
  ~PartReader();

  Store& store() { return store_; }
  ChunkReader& chunks() { return chunks_; }
  /// Sets each part's `bytes`, which lie in `buffer`, or its `error`. Parts with an error are passed over.
  void read(std::span<Part> parts, Buffer& buffer);
  /// Splits a range of a file into holes and parts of a few megabytes that end where chunks do.
  void split(const Entry& file, uint64_t offset, uint64_t end,
             const std::function<void(uint64_t offset, uint64_t length, bool hole)>& visit);

 private:
  void read_packed(std::span<Part* const> parts, Bundle* newer);
  void read_again(std::span<Part*> failed);

  Store& store_;
  ChunkReader chunks_;
  std::unique_ptr<Origins> origins_;
};

}  // namespace sf
