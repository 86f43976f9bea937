#include "log/checkpoints.hpp"

#include "base/entry_path.hpp"
#include "bundle/catalog.hpp"
#include "log/file_writer.hpp"

namespace sf {

std::vector<std::vector<LogPiece>> Checkpointer::choose_foldable(TxnId head) {
  constexpr uint64_t always_cheap = MiB;
  const std::vector<LogPiece> chain = LogPieces{storage_}.chain_to(head);
  auto first = chain.end();
  for (uint64_t sum = 0; first != chain.begin(); sum += (--first)->size) {
    const LogPiece& earlier = *std::prev(first);
    const bool in_tier = earlier.is_segment ||
                         (sum > 0 && earlier.size <= std::min(std::max(2 * sum, always_cheap), largest_ / 2));
    if (earlier.span.is_snapshot() || !in_tier || earlier.span.last > head) break;
  }
  std::vector<std::vector<LogPiece>> groups;
  for (uint64_t sum = 0; first != chain.end(); sum += first++->size) {
    if (groups.empty() || sum + first->size > largest_) {
      groups.emplace_back();
      sum = 0;
    }
    groups.back().push_back(*first);
  }
  std::erase_if(groups, [](const std::vector<LogPiece>& group) { return group.size() < 2; });
  return groups;
}

void Checkpointer::check_whole(TxnId head) {
  despite_folding(storage_, [&] { LogPieces{storage_}.chain_to(head); });
  log_.check_no_lost_checkpoint(head);
}

uint64_t Checkpointer::count_foldable(TxnId head) {
  uint64_t count = 0;
  for (const auto& group : despite_folding(storage_, [&] { return choose_foldable(head); }))
    count += group.size();
  return count;
}

void Checkpointer::join(Bundle& bundle, std::span<const LogPiece> pieces) {
  constexpr ptrdiff_t segments_at_once = 512;
  TxnId next = pieces.front().span.first;
  CheckpointWriter writer{storage_, log_.store(), {next, pieces.back().span.last}};
  while (!pieces.empty()) {
    const LogPiece& piece = pieces.front();
    const ptrdiff_t segments =
        std::ranges::find(pieces.first(std::min<size_t>(pieces.size(), segments_at_once)), false,
                          &LogPiece::is_segment) -
        pieces.begin();
    const std::vector<LogBody> bodies = piece.is_segment ? log_.find_segments(next, segments, true)
                                                         : log_.bodies_in(piece.span, next, piece.span.last);
    if (bodies.empty()) throw MissingError{storage_.describe(piece.name()), " is missing"};
    for (const LogBody& body : bodies) {
      // The bundle's digests tell a segment that a paused writer left from the one that was committed.
      if (const Bundle::Reading scope{bundle}; body.entry.digest != digest_of(bundle, next.take()))
        throw MissingError{body.file->describe(), ": does not hold the transaction that the bundle has"};
      writer.add(body);
    }
    pieces = pieces.subspan(piece.is_segment ? bodies.size() : 1);
  }
  writer.finish().publish();
}

void Checkpointer::fold(Bundle& bundle, TxnId head) {
  despite_folding(storage_, [&] {
    for (const std::vector<LogPiece>& group : choose_foldable(head)) join(bundle, group);
  });
}

void Checkpointer::publish_snapshot(Bundle& bundle) {
  const Bundle::Reading scope{bundle};
  const NewLogFile snapshot = write_snapshot(storage_, log_.store(), bundle.state().head,
                                             [&](const EmitRecord& emit) { dump_records(bundle, emit); });
  if (snapshot.publish()) return;
  try {
    log_.bodies_of(snapshot.piece).front().verify();
  } catch (const DamageError&) {
    snapshot.upload->replace(snapshot.piece.name());
  }
}

void Checkpointer::drop_old_history(Bundle& bundle, TxnId cutoff, bool forced) {
  despite_folding(storage_, [&] {
    uint64_t snapshot_size = 0;
    uint64_t history_size = 0;
    TxnId snapshot_end;
    TxnId last;
    for (const LogPiece& piece : LogPieces{storage_}.chain_to(cutoff)) {
      if (piece.span.last > cutoff) break;
      (piece.span.is_snapshot() ? snapshot_size : history_size) += piece.size;
      last = piece.span.last;
      if (piece.span.is_snapshot()) snapshot_end = last;
    }
    const uint64_t bundle_size = bundle.size_in_bytes();
    const TxnId horizon = bundle.fresh_state().retention.horizon;
    const uint64_t log_size = snapshot_size + history_size;
    // A snapshot is about a quarter of the size of the bundle.
    const bool has_outgrown =
        log_size > bundle_size && (history_size > snapshot_size || snapshot_size > bundle_size);
    // Changes take longer to replay than a snapshot's rows, so a log with expired ones goes sooner. Making a
    // snapshot costs a replay too, so one large removal is not reason enough, and neither are the commits
    // that packing so many names takes.
    const uint64_t fewest_transactions = 64 + bundle.fresh_state().next.node.value / usual_names_per_commit;
    const bool has_aged = horizon > snapshot_end && last - snapshot_end >= fewest_transactions &&
                          history_size > std::max(snapshot_size / 5, MiB / 4) && log_size > bundle_size / 4;
    const bool pays = has_outgrown || has_aged;
    if (history_size == 0 || !(pays || forced)) return;
    // The log is the truth, so the snapshot comes from it and not from the bundle.
    const std::unique_ptr<Bundle> replayed = Bundle::create("", log_.store(), "");
    log_.catch_up(*replayed, last);
    try {
      publish_snapshot(*replayed);
    } catch (const SnapshotTooLarge&) {
      // The history then stays, in files that are not.
      if (forced) throw;
    }
  });
}

void Checkpointer::publish_listing(const std::vector<LogPiece>& kept) {
  std::string listing;
  for (const LogPiece& piece : kept) {
    if (!piece.is_segment) listing += concat(name_of(piece.name()), '\n');
  }
  if (storage_.read_start(checkpoint_list_name, listing.size() + 1).value_or("") == listing) return;
  const std::unique_ptr<Upload> upload = storage_.upload();
  upload->write(0, listing);
  upload->replace(checkpoint_list_name);
}

uint64_t Checkpointer::delete_covered(const std::function<bool(const LogPiece&)>& is_lasting) {
  return despite_folding(storage_, [&] {
    std::vector<LogPiece> kept;
    std::optional<LogPiece> cover;
    std::vector<std::string> covered;
    bool verified = false;
    const LogPieces pieces{storage_};
    for (const LogPiece& piece : pieces.all()) {
      if (!cover || piece.span.last > cover->span.last) {
        kept.push_back(piece);
        if (is_lasting && !is_lasting(piece)) continue;
        cover = piece;
        verified = false;
        continue;
      }
      if (!std::exchange(verified, true)) {
        for (const LogBody& body : log_.bodies_of(*cover)) body.verify();
      }
      covered.push_back(piece.name());
    }
    if (!covered.empty()) storage_.sync(checkpoints_folder);
    publish_listing(kept);
    storage_.remove_all(covered);
    return covered.size();
  });
}

}  // namespace sf
