#pragma once

#include "sample/entry_sampler.hpp"
#include "tar/tar_writer.hpp"

namespace sf {

/// Writes entries as the samples of a tar, in the order that a Sampling gives.
class SampleWriter {
 public:
  SampleWriter(const Reader& reader, WorkerPool& pool, TarOutput& output, const Sampling& sampling,
               SampleKey key, Observer& observer);

  void add(const Entry& entry);
  void finish();

 private:
  const Reader& reader_;
  Observer& observer_;
  EntrySampler sampler_;
  /// Finding a tiny file's place costs little in the order of the tree, and more than reading it at random.
  bool finds_places_first_;
  PlaceFinder places_;
  std::optional<MappedChunks> mapped_;
  TarWriter writer_;
};

}  // namespace sf
