#include "log/log.hpp"

#include "base/entry_path.hpp"
#include "base/ordered_queue.hpp"
#include "bundle/applier.hpp"
#include "bundle/catalog.hpp"

namespace sf {
namespace {

constexpr uint64_t most_transactions_at_once = 512;
// Bounds how long a catch-up keeps other writers out of the bundle.
constexpr uint64_t most_log_bytes_at_once = 2 * MiB;

}  // namespace

std::vector<CheckpointName> Log::published_checkpoints() {
  std::string listing = storage_.read_start(checkpoint_list_name, 64 * KiB).value_or("");
  if (listing.size() == 64 * KiB) listing = storage_.read_start(checkpoint_list_name, 16 * MiB).value_or("");
  std::vector<CheckpointName> found;
  for (std::string_view rest = listing; !rest.empty();) {
    if (const auto checkpoint = parse_checkpoint_name(take_until(rest, '\n'))) found.push_back(*checkpoint);
  }
  return found;
}

std::vector<CheckpointName> Log::checkpoints() {
  std::vector<CheckpointName> found;
  if (storage_.can_list()) {
    for (const ObjectInfo& object : storage_.list(checkpoints_folder)) {
      if (const auto checkpoint = parse_checkpoint_name(object.name)) found.push_back(*checkpoint);
    }
  } else {
    found = published_checkpoints();
  }
  std::ranges::sort(found, {}, [](CheckpointName name) { return std::pair{name.last, name.first}; });
  return found;
}

std::vector<TxnId> Log::segments() {
  std::vector<TxnId> found;
  for (const ObjectInfo& object : storage_.list(segments_folder)) {
    if (const auto txn = parse_segment_name(object.name)) found.push_back(*txn);
  }
  std::ranges::sort(found);
  return found;
}

void Log::check_header(const LogFileReader& file, CheckpointName span) const {
  if (!file.start().starts_with(LogHeader::encode(store_, span)) ||
      file.start().size() < LogHeader::size + sizeof(LogIndexEntry))
    throw DamageError{file.describe(), ": is damaged, or belongs to another store"};
}

std::optional<LogBody> Log::find_segment(TxnId txn) {
  const std::shared_ptr<LogFileReader> file = LogFileReader::open(storage_, segment_name(txn));
  if (!file) return std::nullopt;
  check_header(*file, {txn, txn});
  return LogBody{file, load<LogIndexEntry>(file->start().substr(LogHeader::size))};
}

std::vector<LogBody> Log::find_segments(TxnId first, uint64_t most, bool are_there) {
  struct Search {
    TxnId txn;
    std::optional<LogBody> found;
    std::exception_ptr damage;
  };
  const auto look = [this](Search& search) {
    try {
      search.found = find_segment(search.txn);
    } catch (const DamageError&) {
      search.damage = std::current_exception();
    }
  };
  std::vector<LogBody> bodies;
  bool has_ended = false;
  const auto take = [&](Search& search) {
    if (search.damage && search.txn == first) std::rethrow_exception(search.damage);
    has_ended = has_ended || !search.found;
    if (!has_ended) bodies.push_back(std::move(*search.found));
  };
  constexpr unsigned requests_at_once = 32;
  WorkerPool pool{requests_at_once};
  OrderedQueue<Search> queue{pool, SIZE_MAX, look, take};
  while (!has_ended && bodies.size() < most) {
    // Where their number is not known, each that is found pays for a look at some more.
    const uint64_t guess = are_there ? most : std::min<uint64_t>(3 * bodies.size() + 1, requests_at_once);
    const TxnId start = first + bodies.size();
    const TxnId last = start + (storage_.is_remote() ? std::min(guess, most - bodies.size()) - 1 : 0);
    for (TxnId txn = start; txn < last; txn.take()) queue.submit({txn}, 1);
    queue.drain_with({last});
  }
  return bodies;
}

std::vector<LogBody> Log::bodies_in(CheckpointName checkpoint, TxnId first, TxnId last) {
  const std::shared_ptr<LogFileReader> file =
      LogFileReader::open(storage_, checkpoint.str(), LogIndexEntry::position(checkpoint, last + 1));
  if (!file) throw MissingError{storage_.describe(checkpoint.str()), " is missing"};
  check_header(*file, checkpoint);
  std::string index((last - first + 1) * sizeof(LogIndexEntry), '\0');
  file->read(LogIndexEntry::position(checkpoint, first), index.data(), index.size());
  std::vector<LogBody> bodies;
  for (size_t at = 0; at < index.size(); at += sizeof(LogIndexEntry))
    bodies.push_back({file, load<LogIndexEntry>(&index[at])});
  file->expect_until(bodies.back().entry.offset + bodies.back().entry.length);
  return bodies;
}

std::vector<LogBody> Log::bodies_of(const LogPiece& piece) {
  if (!piece.is_segment)
    return bodies_in(piece.span, piece.span.first, piece.span.is_snapshot() ? TxnId{} : piece.span.last);
  if (const auto segment = find_segment(piece.span.last)) return {*segment};
  throw MissingError{storage_.describe(piece.name()), " is missing"};
}

std::optional<Digest> Log::digest_in(const std::vector<CheckpointName>& known, TxnId txn) {
  const auto covering =
      std::find_if(known.rbegin(), known.rend(), [&](CheckpointName name) { return name.covers(txn); });
  if (covering == known.rend()) return std::nullopt;
  return bodies_in(*covering, txn, txn).front().entry.digest;
}

std::optional<Digest> Log::folded_digest_of(TxnId txn) {
  return despite_folding(storage_, [&] { return digest_in(checkpoints(), txn); });
}

std::optional<Digest> Log::digest_of(TxnId txn) {
  // In this order, because a segment goes only after its checkpoint has come.
  const std::optional<LogBody> segment = find_segment(txn);
  if (const auto folded = folded_digest_of(txn)) return folded;
  return segment ? std::optional{segment->entry.digest} : std::nullopt;
}

Log::Listing Log::list_from(TxnId head) {
  constexpr size_t enough = most_transactions_at_once + 2;
  const std::vector<std::string> names =
      storage_.names_after(segments_folder, head ? std::string{name_of(segment_name(head - 1))} : "", enough);
  Listing listing;
  LogEnd end;
  bool goes_on = names.size() >= enough;
  for (const std::string& name : names) {
    const std::optional<TxnId> txn = parse_segment_name(name);
    if (name.starts_with(hold_prefix)) end.holds.push_back(name);
    if (txn == head) {
      listing.has_head = true;
    } else if (txn == head + listing.run + 1 && listing.run < most_transactions_at_once) {
      ++listing.run;
    } else {
      goes_on |= txn > head;
    }
  }
  if (!goes_on) listing.end = std::move(end);
  return listing;
}

// A copy gets a checkpoint each time that it is brought up to date, so it may have many small ones in a row.
std::vector<LogBody> Log::history_after(TxnId head, const std::vector<CheckpointName>& known) {
  std::vector<LogBody> bodies;
  const TxnId last = head + (storage_.is_remote() ? 16 : 1) * most_transactions_at_once;
  for (int files = 0; files < 64 && head < last; ++files) {
    const auto furthest = std::find_if(known.rbegin(), known.rend(),
                                       [&](CheckpointName name) { return name.covers(head + 1); });
    if (furthest == known.rend() || furthest->is_snapshot()) break;
    const TxnId reached = std::min(furthest->last, last);
    try {
      std::ranges::move(bodies_in(*furthest, head + 1, reached), std::back_inserter(bodies));
    } catch (const DamageError&) {
      if (bodies.empty()) throw;
      break;
    }
    head = reached;
  }
  return bodies;
}

Log::Continuation Log::after(TxnId head, Bundle* holder) {
  const std::optional<Listing> listing =
      storage_.is_remote() && storage_.can_list() ? std::optional{list_from(head)} : std::nullopt;
  // A segment that follows names the digest of the head, so in a bucket it saves a request.
  const bool follows = listing && listing->run > 0;
  const bool checks = holder != nullptr && head;
  std::optional<LogBody> own;
  if (checks && !follows && (!listing || listing->has_head)) own = find_segment(head);
  Continuation next;
  std::exception_ptr damage;
  try {
    next.bodies =
        find_segments(head + 1, listing ? listing->run : most_transactions_at_once, listing.has_value());
  } catch (const DamageError&) {
    damage = std::current_exception();
  }
  // Listed after the segments were seen, so a segment that came too late is never taken for the real one.
  const std::vector<CheckpointName> known = checkpoints();
  if (const std::optional<Digest> folded = checks ? digest_in(known, head) : std::nullopt;
      checks && (folded || !follows))
    compare_head(*holder, head, folded || !own ? folded : own->entry.digest);
  const TxnId folded_end = known.empty() ? TxnId{} : known.back().last;
  for (const CheckpointName checkpoint : known) {
    if (checkpoint.is_snapshot() && checkpoint.last > head) next.snapshot = checkpoint;
  }
  const auto outlasts_snapshot = [&](CheckpointName name) {
    return !name.is_snapshot() && name.covers(head + 1) &&
           (!next.snapshot || name.last > next.snapshot->last);
  };
  if (std::ranges::any_of(known, outlasts_snapshot)) {
    next = {history_after(head, known)};
  } else if (next.snapshot) {
    next.bodies = bodies_in(*next.snapshot, {}, {});
  } else if (damage) {
    std::rethrow_exception(damage);
  } else if (folded_end > head && next.bodies.empty()) {
    report_gap(head + 1);
  }
  const TxnId reached = next.snapshot ? next.snapshot->last : head + next.bodies.size();
  if (listing && reached >= std::max(folded_end, head + listing->run)) next.end = listing->end;
  return next;
}

bool Log::replay(TxnId head, TxnId last, const std::function<void(const Record&)>& visit,
                 const std::function<bool(TxnId)>& wanted) {
  // If its file is folded halfway through a transaction, reading goes on in the checkpoint.
  uint64_t visited = 0;
  const auto advance = [&] {
    const Continuation next = after(head);
    if (next.snapshot) return false;
    if (next.bodies.empty()) report_gap(head + 1);
    for (auto body = next.bodies.begin(); body != next.bodies.end() && head < last;
         ++body, head.take(), visited = 0) {
      if (wanted && !wanted(head + 1)) continue;
      uint64_t seen = 0;
      body->read([&](const Record& record) {
        if (++seen <= visited) return;
        visited = seen;
        visit(record);
      });
    }
    return true;
  };
  while (head < last) {
    if (wanted && !wanted(head + 1)) {
      head.take();
    } else if (!despite_folding(storage_, advance)) {
      return false;
    }
  }
  return true;
}

bool Log::apply(Bundle& bundle, TxnId head, const Continuation& next, TxnId limit,
                std::optional<double> wait_seconds) {
  // A bundle must not hold what a power cut can still take from the log.
  storage_.sync(std::string{parent_of(next.bodies.front().file->name())});
  for (auto body = next.bodies.begin(); body != next.bodies.end() && head < limit;
       head = bundle.state().head) {
    Bundle::Writing scope{bundle, wait_seconds};
    if (bundle.state().head != head) return false;
    std::optional<Applier::Expiry> expiry;
    for (uint64_t bytes = 0;
         body != next.bodies.end() && bytes <= most_log_bytes_at_once && bundle.state().head < limit;
         bytes += body++->entry.length) {
      Applier applier{bundle, &expiry};
      if (next.snapshot) applier.reset();
      body->read([&](const Record& record) { applier.apply(record); });
      if (!next.snapshot) applier.seal(body->entry.digest);
      if (!applier.ended() || bundle.state().head <= head)
        throw DamageError{body->file->describe(), ": the log is damaged: a transaction is incomplete"};
    }
    Applier{bundle, &expiry}.finish_expiry();
    scope.commit();
  }
  return true;
}

void Log::compare_head(Bundle& bundle, TxnId head, const std::optional<Digest>& digest) const {
  if (!digest) {
    throw LogIsOlder{bundle.name(), concat(": is at transaction ", head, ", which ", storage_.location()),
                     " lacks: that is an older copy, or has lost part of its log"};
  }
  const Bundle::Reading scope{bundle};
  if (*digest != sf::digest_of(bundle, head))
    throw LogHasDiverged{bundle.name(), ": belongs to a copy of the store that has diverged from ",
                         storage_.location()};
}

void Log::check_head(Bundle& bundle, TxnId head) {
  if (head) compare_head(bundle, head, digest_of(head));
}

void Log::report_gap(TxnId missing) const {
  throw MissingError{storage_.location(), ": the log has a gap: transaction ", missing, " is missing"};
}

void Log::check_no_lost_checkpoint(TxnId head) {
  const auto is_later = [&](CheckpointName name) { return name.last > head; };
  if (std::ranges::any_of(published_checkpoints(), is_later) && !digest_of(head + 1)) report_gap(head + 1);
}

void Log::check_no_gap(TxnId head) {
  if (!storage_.can_list()) {
    if (find_segment(head + 2) && !digest_of(head + 1)) report_gap(head + 1);
    if (!head && storage_.find(aggregate_name(AggregateId{1})) && !digest_of(head + 1))
      throw MissingError{storage_.location(), ": has content, but neither a first transaction nor ",
                         checkpoint_list_name};
    return;
  }
  // In a bucket that would cost each commit a request, and only a compaction deletes there.
  if (!storage_.is_remote()) check_no_lost_checkpoint(head);
  const std::vector<std::string> later =
      storage_.names_after(segments_folder, std::string{name_of(segment_name(head))}, 1);
  const auto is_later = [&](const std::string& name) { return parse_segment_name(name) > head; };
  if (std::ranges::any_of(later, is_later) && !digest_of(head + 1)) report_gap(head + 1);
}

LogEnd Log::catch_up(Bundle& bundle, TxnId limit, std::optional<double> wait_seconds) {
  storage_.forget();
  const TxnId start = bundle.fresh_state().head;
  if (start >= limit) check_head(bundle, start);
  bool is_head_checked = false;
  const auto advance = [&]() -> std::optional<LogEnd> {
    const TxnId head = bundle.fresh_state().head;
    if (head >= limit) return LogEnd{};
    const Continuation next = after(head, is_head_checked ? nullptr : &bundle);
    if (next.bodies.empty() && !next.end) {
      // A follower comes here all the time, so it makes do with a look at the next name.
      if (!start || (storage_.is_remote() && storage_.can_list()) || find_segment(head + 2))
        check_no_gap(head);
      return LogEnd{};
    }
    try {
      if (!next.bodies.empty() && !apply(bundle, head, next, limit, wait_seconds)) return std::nullopt;
    } catch (const DamageError&) {
      check_head(bundle, head);
      throw;
    }
    is_head_checked = true;
    return next.end;
  };
  for (;;) {
    if (std::optional<LogEnd> end = despite_folding(storage_, advance)) return std::move(*end);
  }
}

}  // namespace sf
