#pragma once

#include <future>
#include <span>

#include "format/slice.hpp"

namespace sf {

/// Keeps a dictionary that suits the small files now being packed.
class DictionaryTrainer {
 public:
  using Handle = std::shared_ptr<const Dictionary>;

  explicit DictionaryTrainer(Handle current) : current_{std::move(current)} {}

  /// Learns from a container's chunks, which lie end to end in `data`, and returns the dictionary for it, or
  /// null. `full` says that more data is likely to follow.
  Handle dictionary_for(std::string_view data, std::span<const ChunkPlace> chunks, bool full);

 private:
  struct Samples {
    std::string bytes;
    std::vector<size_t> sizes;
  };
  void sample(std::string_view data, std::span<const ChunkPlace> chunks);
  static Handle better_of(const Handle& current, const Samples& samples, uint64_t bytes_to_come);

  Handle current_;
  Samples samples_;
  uint64_t seen_ = 0;
  uint64_t next_training_ = 0;
  std::future<Handle> training_;
};

}  // namespace sf
