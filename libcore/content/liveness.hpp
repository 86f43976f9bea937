#pragma once

#include "base/id_set.hpp"
#include "log/log.hpp"

namespace sf {

/// Which chunks are needed, and by what.
class Liveness {
 public:
  /// Versions that ended by transaction `cutoff` are outside the retention window.
  /// Throws DamageError if the bundle has lost rows, so that nothing is taken for dead by mistake.
  Liveness(Bundle& bundle, TxnId cutoff);

  enum Holder : uint8_t { newest, tag, window, nobody };
  Holder holder_of(ChunkId chunk) const;
  bool is_live(ChunkId chunk) const { return live_.contains(chunk); }
  /// Whether a chunk of this aggregate is live.
  bool needs(Bundle& bundle, AggregateId aggregate) const;

  /// Adds the chunks that transactions since have come to use, at a cost that follows those. It passes over
  /// the ones that `is_own` accepts. Returns false if they have changed which versions are kept, so that this
  /// must be worked out anew.
  bool catch_up(Log log, Bundle& bundle, const std::function<bool(TxnId)>& is_own);
  uint64_t live_chunks() const { return live_chunks_; }

 private:
  void hold(ChunkId chunk, Holder holder);

  TxnId head_;
  IdSet<ChunkId> live_;
  uint64_t live_chunks_ = 0;
  std::array<IdSet<ChunkId>, nobody> held_;
};

/// Tells whether chunks are still stored and not known to be damaged. Use it within one scope of the bundle.
class SoundChunks {
 public:
  explicit SoundChunks(Bundle& bundle);
  bool contains(ChunkId chunk);

 private:
  Bundle* bundle_;
  bool has_damage_;
  IdSet<ChunkId> held_;
};

/// The last transaction that is older than the retention window.
TxnId retention_cutoff(Bundle& bundle, int64_t keep_seconds);

struct AggregateUsage {
  AggregateInfo info;
  uint64_t chunks = 0;
  uint64_t live_chunks = 0;
  bool uses_dictionary = false;
  /// Stored bytes, digests included, by Liveness::Holder.
  std::array<uint64_t, Liveness::nobody> bytes{};

  uint64_t dead() const { return info.size - std::min(info.size, aggregate_header_size + live()); }
  uint64_t held() const { return bytes[Liveness::tag] + bytes[Liveness::window]; }
  uint64_t live() const { return bytes[Liveness::newest] + held(); }
  double dead_share() const {
    return dead() == 0 ? 0 : static_cast<double>(dead()) / static_cast<double>(dead() + live());
  }
};

/// Throws DamageError if a live chunk lies in no aggregate.
std::vector<AggregateUsage> measure_usage(Bundle& bundle, const Liveness& liveness);

}  // namespace sf
