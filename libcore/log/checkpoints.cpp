#include "log/checkpoints.hpp"

#include "base/entry_path.hpp"
#include "bundle/catalog.hpp"

namespace sf {
namespace {

/// Gathers small writes that follow each other.
class Appender {
 public:
  Appender(Upload& upload, uint64_t offset) : upload_{upload}, offset_{offset} {}

  uint64_t position() const { return offset_ + held_.size(); }
  void write(std::string_view bytes) {
    held_ += bytes;
    if (held_.size() >= MiB) flush();
  }
  void flush() {
    upload_.write(offset_, held_);
    offset_ = position();
    held_.clear();
  }

 private:
  Upload& upload_;
  uint64_t offset_;
  std::string held_;
};

}  // namespace

std::vector<LogFolder::Piece> LogFolder::list_pieces() {
  storage_.forget();
  std::vector<Piece> pieces;
  for (const ObjectInfo& object : storage_.list(segments_folder)) {
    if (const auto txn = parse_segment_name(object.name)) pieces.push_back({{*txn, *txn}, object.size, true});
  }
  for (const ObjectInfo& object : storage_.list(checkpoints_folder)) {
    if (const auto name = parse_checkpoint_name(object.name)) pieces.push_back({*name, object.size, false});
  }
  // Whatever covers a piece sorts before it.
  std::ranges::sort(pieces, {}, [](const Piece& piece) {
    return std::tuple{piece.span.first, UINT64_MAX - piece.span.last.value, piece.is_segment};
  });
  return pieces;
}

std::vector<LogFolder::Piece> LogFolder::chain_to(TxnId head) {
  std::vector<Piece> chain;
  TxnId reached;
  for (const Piece& piece : list_pieces()) {
    if (piece.span.last <= reached || reached >= head) continue;
    if (piece.span.first > reached + 1) break;
    chain.push_back(piece);
    reached = piece.span.last;
  }
  if (reached < head)
    throw MissingError{storage_.location(), ": the log has a gap: transaction ", reached + 1, " is missing"};
  return chain;
}

std::vector<LogFolder::Piece> LogFolder::choose_foldable(TxnId head) {
  constexpr uint64_t always_cheap = MiB;
  std::vector<Piece> chain = chain_to(head);
  auto first = chain.end();
  for (uint64_t sum = 0; first != chain.begin(); sum += (--first)->size) {
    const Piece& earlier = *std::prev(first);
    const bool in_tier = earlier.is_segment || (sum > 0 && earlier.size <= std::max(2 * sum, always_cheap));
    if (earlier.span.is_snapshot() || !in_tier || earlier.span.last > head) break;
  }
  chain.erase(chain.begin(), chain.end() - first < 2 ? chain.end() : first);
  return chain;
}

void LogFolder::check_whole(TxnId head) {
  despite_folding(storage_, [&] { chain_to(head); });
}

uint64_t LogFolder::count_foldable(TxnId head) {
  return despite_folding(storage_, [&] { return choose_foldable(head).size(); });
}

std::vector<LogBody> LogFolder::bodies_of(const Piece& piece) {
  if (!piece.is_segment)
    return log_.bodies_in(piece.span, piece.span.first, piece.span.is_snapshot() ? TxnId{} : piece.span.last);
  if (const auto segment = log_.find_segment(piece.span.last)) return {*segment};
  throw MissingError{storage_.describe(piece.name()), " is missing"};
}

void LogFolder::copy_body(const LogBody& body, const std::function<void(std::string_view)>& write) {
  DigestBuilder digest;
  Buffer bytes;
  for (uint64_t done = 0; done < body.entry.length; done += bytes.size()) {
    bytes.resize(std::min(body.entry.length - done, 4 * MiB));
    storage_.read_exactly(body.object, body.entry.offset + done, bytes.data(), bytes.size());
    digest.add(bytes.view());
    if (write) write(bytes.view());
  }
  if (digest.result() != body.entry.digest) {
    throw DamageError{storage_.describe(body.object),
                      ": the log is damaged; sfcheck --repair mends it from the bundle"};
  }
}

void LogFolder::fold(Bundle& bundle, TxnId head) {
  despite_folding(storage_, [&] {
    const std::vector<Piece> pieces = choose_foldable(head);
    if (pieces.empty()) return;
    const CheckpointName span{pieces.front().span.first, pieces.back().span.last};
    const std::unique_ptr<Upload> upload = storage_.upload();
    std::string index = LogHeader::encode(log_.store(), span);
    Appender bodies{*upload, LogIndexEntry::end(span)};
    TxnId next = span.first;
    for (const Piece& piece : pieces) {
      const std::vector<LogBody> found = bodies_of(piece);
      for (const LogBody& body : std::span{found}.subspan(next - piece.span.first)) {
        // The bundle's digests tell a segment that a paused writer left from the one that was committed.
        if (const Bundle::Reading scope{bundle}; body.entry.digest != digest_of(bundle, next)) {
          throw MissingError{storage_.describe(body.object),
                             ": does not hold the transaction that the bundle has"};
        }
        index += bytes_of(LogIndexEntry{body.entry.digest, bodies.position(), body.entry.length});
        copy_body(body, [&](std::string_view bytes) { bodies.write(bytes); });
        next.take();
      }
    }
    bodies.flush();
    upload->write(0, index);
    upload->publish(span.str());
  });
}

void LogFolder::publish_snapshot(Bundle& bundle) {
  const Bundle::Reading scope{bundle};
  const CheckpointName span{{}, bundle.state().head};
  const std::unique_ptr<Upload> upload = storage_.upload();
  Appender index{*upload, LogIndexEntry::position(span, TxnId{1})};
  BodyWriter body{LogIndexEntry::end(span),
                  [&](uint64_t offset, std::string_view bytes) { upload->write(offset, bytes); }};
  dump_records(bundle, [&](const Record& record) {
    if (const auto* past = std::get_if<PastTxn>(&record))
      index.write(bytes_of(LogIndexEntry{.digest = past->digest}));
    body.add(record);
  });
  if (index.position() != LogIndexEntry::end(span))
    throw DamageError{bundle.name(), ": the bundle is damaged (it lacks transactions)"};
  index.flush();
  upload->write(0, concat(LogHeader::encode(log_.store(), span), bytes_of(body.finish())));
  if (upload->publish(span.str())) return;
  try {
    copy_body(bodies_of({span}).front(), {});
  } catch (const DamageError&) {
    upload->replace(span.str());
  }
}

void LogFolder::drop_old_history(Bundle& bundle, TxnId cutoff, bool forced) {
  despite_folding(storage_, [&] {
    uint64_t snapshot_size = 0;
    uint64_t history_size = 0;
    TxnId snapshot_end;
    TxnId last;
    for (const Piece& piece : chain_to(cutoff)) {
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
    // snapshot costs a replay too, so one large removal is not reason enough.
    constexpr uint64_t fewest_transactions = 64;
    const bool has_aged = horizon > snapshot_end && last - snapshot_end >= fewest_transactions &&
                          history_size > std::max(snapshot_size / 5, MiB / 4) && log_size > bundle_size / 4;
    const bool pays = has_outgrown || has_aged;
    if (history_size == 0 || !(pays || forced)) return;
    // The log is the truth, so the snapshot comes from it and not from the bundle.
    const std::unique_ptr<Bundle> replayed = Bundle::create("", log_.store(), "");
    log_.catch_up(*replayed, last);
    publish_snapshot(*replayed);
  });
}

void LogFolder::publish_listing(const std::vector<Piece>& kept) {
  std::string listing;
  for (const Piece& piece : kept) {
    if (!piece.is_segment) listing += concat(name_of(piece.name()), '\n');
  }
  if (storage_.read_start(checkpoint_list_name, listing.size() + 1).value_or("") == listing) return;
  const std::unique_ptr<Upload> upload = storage_.upload();
  upload->write(0, listing);
  upload->replace(checkpoint_list_name);
}

uint64_t LogFolder::delete_covered() {
  return despite_folding(storage_, [&] {
    std::vector<Piece> kept;
    std::vector<std::string> covered;
    bool verified = false;
    for (const Piece& piece : list_pieces()) {
      if (kept.empty() || piece.span.last > kept.back().span.last) {
        kept.push_back(piece);
        verified = false;
        continue;
      }
      if (!std::exchange(verified, true)) {
        for (const LogBody& body : bodies_of(kept.back())) copy_body(body, {});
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
