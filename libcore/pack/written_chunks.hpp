#pragma once

#include "content/aggregate_writer.hpp"
#include "io/spill_buffer.hpp"

namespace sf {

/// A container that this run has written to an aggregate. Any thread may use it.
struct WrittenContainer {
  SliceTable table;
  uint64_t offset = 0;
  std::shared_ptr<const OwnAggregate> aggregate;
  std::shared_ptr<const Dictionary> dictionary;

  /// Reads a provisional chunk back, and compares it.
  bool holds(ChunkId chunk, std::string_view bytes) const;
};

/// Finds those by provisional id, in bounded memory.
class WrittenContainers {
 public:
  void add(const SliceRow& row, std::shared_ptr<const OwnAggregate> aggregate, const Dictionary* dictionary);
  std::shared_ptr<const WrittenContainer> find(ChunkId chunk);

 private:
  /// Bytes of `spilled_`.
  struct Spilled {
    uint64_t offset = 0;
    uint64_t size = 0;
  };
  struct Place {
    Spilled table;
    Spilled dictionary;
    uint64_t offset = 0;
    std::shared_ptr<const OwnAggregate> aggregate;
  };
  Spilled spill(std::string_view bytes);
  std::string read(Spilled spilled) const;

  SpillBuffer spilled_;
  std::vector<Place> places_;
  DictionaryId last_dictionary_id_;
  Spilled last_dictionary_;
  SharedCache<uint64_t, WrittenContainer> containers_{512};
  SharedCache<uint64_t, std::shared_ptr<const Dictionary>> dictionaries_{64};
};

}  // namespace sf
