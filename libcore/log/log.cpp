#include "log/log.hpp"

#include "base/entry_path.hpp"
#include "bundle/applier.hpp"
#include "bundle/catalog.hpp"

namespace sf {
namespace {

constexpr uint64_t most_transactions_at_once = 512;
// Bounds how long a catch-up keeps other writers out of the bundle.
constexpr uint64_t most_log_bytes_at_once = 2 * MiB;

}  // namespace

std::vector<CheckpointName> Log::checkpoints() {
  std::vector<CheckpointName> found;
  const auto consider = [&](std::string_view name) {
    if (const auto checkpoint = parse_checkpoint_name(name)) found.push_back(*checkpoint);
  };
  if (storage_.can_list()) {
    for (const ObjectInfo& object : storage_.list(checkpoints_folder)) consider(object.name);
  } else if (const auto listing = storage_.read_start(checkpoint_list_name, 64 * KiB)) {
    for (std::string_view rest = *listing; !rest.empty();) consider(take_until(rest, '\n'));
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

void Log::check_header(const std::string& object, std::string_view bytes, CheckpointName span) const {
  if (!bytes.starts_with(LogHeader::encode(store_, span))) {
    throw DamageError{storage_.describe(object), ": is damaged, or belongs to another store"};
  }
}

std::optional<LogBody> Log::find_segment(TxnId txn) {
  std::string name = segment_name(txn);
  const size_t size = LogIndexEntry::end({txn, txn});
  const std::optional<std::string> start = storage_.read_start(name, size);
  if (!start) return std::nullopt;
  check_header(name, start->size() == size ? *start : "", {txn, txn});
  return LogBody{std::move(name), load<LogIndexEntry>(start->data() + LogHeader::size)};
}

std::vector<LogBody> Log::bodies_in(CheckpointName checkpoint, TxnId first, TxnId last) {
  const std::string name = checkpoint.str();
  std::string bytes(LogHeader::size, '\0');
  storage_.read_exactly(name, 0, bytes.data(), bytes.size());
  check_header(name, bytes, checkpoint);
  bytes.resize((last - first + 1) * sizeof(LogIndexEntry));
  storage_.read_exactly(name, LogIndexEntry::position(checkpoint, first), bytes.data(), bytes.size());
  std::vector<LogBody> bodies;
  for (size_t at = 0; at < bytes.size(); at += sizeof(LogIndexEntry))
    bodies.push_back({name, load<LogIndexEntry>(&bytes[at])});
  return bodies;
}

std::optional<Digest> Log::folded_digest_of(TxnId txn) {
  return despite_folding(storage_, [&]() -> std::optional<Digest> {
    const std::vector<CheckpointName> known = checkpoints();
    const auto covering =
        std::find_if(known.rbegin(), known.rend(), [&](CheckpointName name) { return name.covers(txn); });
    if (covering == known.rend()) return std::nullopt;
    return bodies_in(*covering, txn, txn).front().entry.digest;
  });
}

std::optional<Digest> Log::digest_of(TxnId txn) {
  // In this order, because a segment goes only after its checkpoint has come.
  const std::optional<LogBody> segment = find_segment(txn);
  if (const auto folded = folded_digest_of(txn)) return folded;
  return segment ? std::optional{segment->entry.digest} : std::nullopt;
}

Log::Continuation Log::after(TxnId head) {
  Continuation next;
  std::exception_ptr damage;
  try {
    while (next.bodies.size() < most_transactions_at_once) {
      std::optional<LogBody> segment = find_segment(head + 1 + next.bodies.size());
      if (!segment) break;
      next.bodies.push_back(std::move(*segment));
    }
  } catch (const DamageError&) {
    if (next.bodies.empty()) damage = std::current_exception();
  }
  // Listed after the segments were seen, so a segment that came too late is never taken for the real one.
  std::optional<CheckpointName> history;
  bool goes_on = false;
  for (const CheckpointName checkpoint : checkpoints()) {
    if (checkpoint.covers(head + 1)) (checkpoint.is_snapshot() ? next.snapshot : history) = checkpoint;
    goes_on |= checkpoint.last > head;
  }
  if (history && !(next.snapshot && next.snapshot->last >= history->last)) {
    return {bodies_in(*history, head + 1, std::min(history->last, head + most_transactions_at_once)),
            std::nullopt};
  }
  if (next.snapshot) {
    next.bodies = bodies_in(*next.snapshot, {}, {});
  } else if (damage) {
    std::rethrow_exception(damage);
  } else if (goes_on && next.bodies.empty()) {
    report_gap(head + 1);
  }
  return next;
}

void Log::read(const LogBody& body, const std::function<void(const Record&)>& visit) {
  BodyReader reader{body.entry, [&](uint64_t offset, char* into, size_t length) {
                      storage_.read_exactly(body.object, offset, into, length);
                    }};
  for (;;) {
    const Record* record = nullptr;
    try {
      record = reader.next();
    } catch (const MissingError&) {
      throw;
    } catch (const DamageError& error) {
      throw DamageError{storage_.describe(body.object), ": the log is damaged: ", error.what()};
    }
    if (record == nullptr) return;
    visit(*record);
  }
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
      read(*body, [&](const Record& record) {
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

void Log::apply(Bundle& bundle, const Continuation& next, TxnId limit) {
  const TxnId head = bundle.state().head;
  uint64_t bytes = 0;
  std::optional<Applier::Expiry> expiry;
  for (const LogBody& body : next.bodies) {
    Applier applier{bundle, &expiry};
    if (next.snapshot) applier.reset();
    read(body, [&](const Record& record) { applier.apply(record); });
    if (!next.snapshot) applier.seal(body.entry.digest);
    if (!applier.ended() || bundle.state().head <= head) {
      throw DamageError{storage_.describe(body.object), ": the log is damaged: a transaction is incomplete"};
    }
    bytes += body.entry.length;
    if (bytes > most_log_bytes_at_once || bundle.state().head >= limit) break;
  }
  Applier{bundle, &expiry}.finish_expiry();
}

void Log::check_head(Bundle& bundle, TxnId head) {
  if (!head) return;
  const std::optional<Digest> digest = digest_of(head);
  if (!digest) {
    throw DamageError{
        bundle.name(), ": is at transaction ", head,
        ", which ",    storage_.location(),    " lacks: that is an older copy, or has lost part of its log"};
  }
  const Bundle::Reading scope{bundle};
  if (*digest != sf::digest_of(bundle, head)) {
    throw Error{bundle.name(), ": belongs to a copy of the store that has diverged from ",
                storage_.location()};
  }
}

void Log::report_gap(TxnId missing) const {
  throw MissingError{storage_.location(), ": the log has a gap: transaction ", missing, " is missing"};
}

void Log::check_no_gap(TxnId head) {
  if (!storage_.can_list()) {
    if (find_segment(head + 2) && !digest_of(head + 1)) report_gap(head + 1);
    return;
  }
  const std::vector<std::string> later =
      storage_.names_after(segments_folder, std::string{name_of(segment_name(head))});
  const auto is_later = [&](const std::string& name) { return parse_segment_name(name) > head; };
  if (std::ranges::any_of(later, is_later) && !digest_of(head + 1)) report_gap(head + 1);
}

bool Log::catch_up(Bundle& bundle, TxnId limit, std::optional<double> wait_seconds) {
  storage_.forget();
  const TxnId start = bundle.fresh_state().head;
  check_head(bundle, start);
  for (bool current = false; !current;) {
    current = despite_folding(storage_, [&] {
      const TxnId head = bundle.fresh_state().head;
      if (head >= limit) return true;
      const Continuation next = after(head);
      if (next.bodies.empty()) {
        // A follower comes here all the time, so it makes do with a look at the next name.
        if (!start || find_segment(head + 2)) check_no_gap(head);
        return true;
      }
      // A bundle must not hold what a power cut can still take from the log.
      storage_.sync(std::string{parent_of(next.bodies.front().object)});
      Bundle::Writing scope{bundle, wait_seconds};
      if (bundle.state().head != head) return false;
      apply(bundle, next, limit);
      scope.commit();
      return false;
    });
  }
  return bundle.state().head != start;
}

}  // namespace sf
