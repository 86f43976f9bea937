#include "bundle/catalog.hpp"
#include "content/chunk_location.hpp"
#include "content/stored_content.hpp"
#include "format/entry_json.hpp"
#include "stream/record_writer.hpp"
#include "stream/redirects.hpp"
#include "stream/replayer.hpp"
#include "stream/stream.hpp"

namespace sf {
namespace {

/// A transaction's digest covers all that came before it.
HistoryId history_through(Bundle& bundle, TxnId txn) {
  return history_id_from(load<uint64_t>(digest_of(bundle, txn).data()));
}

StreamPosition position_at(Bundle& bundle, uint64_t seq) {
  return {seq, seq == 0 ? HistoryId{} : history_through(bundle, txn_of_seq(bundle, seq))};
}

/// Transactions without records, such as a compaction's, leave the position as it was.
StreamPosition position_after(Bundle& bundle, TxnId txn) {
  return position_at(bundle, seq_after(bundle, txn) - 1);
}

class Exporter {
 public:
  Exporter(Store& store, const ExportRequest& request, Output& output)
      : store_{store},
        request_{request},
        output_{output},
        chunks_{store},
        writer_{output, request.with_paths,
                [this](JsonWriter& json, const Entry& entry) { describe_layout(json, entry); }} {}

  void run() {
    if (request_.follow) store_.follow();
    TxnId done = Version{store_, request_.version}.txn();
    StreamPosition reached = store_.read([&](Bundle& bundle) { return position_after(bundle, done); });
    // With nothing to pass over, an empty store gives its whole stream.
    if (request_.since && (*request_.since > 0 || reached.seq > 0)) {
      write_since(*request_.since, done, reached.seq);
    } else if (request_.merged || is_start_folded(done) || reached.seq == 0) {
      write_merged({store_, done}, reached);
    } else {
      write_log({}, done);
    }
    writer_.finish();
    while (request_.follow) {
      output_.flush();
      if (!request_.follow()) return;
      store_.follow();
      const TxnId head = Version{store_}.txn();
      check_history(reached);
      if (head <= done) continue;
      reached = store_.read([&](Bundle& bundle) { return position_after(bundle, head); });
      chunks_.forget();
      slice_ = nullptr;
      write_log(std::exchange(done, head), head);
      writer_.finish();
    }
  }

 private:
  void check_history(StreamPosition known) {
    if (store_.read([&](Bundle& bundle) { return position_at(bundle, known.seq).history; }) == known.history)
      return;
    throw Error{store_.name(), ": its history has diverged from the one that had record ", known.seq,
                "; start again from export --merged"};
  }

  bool is_start_folded(TxnId last) {
    store_.check_pairing();
    return last &&
           despite_folding(store_.storage(), [&] { return store_.log().after({}).snapshot.has_value(); });
  }

  void write_merged(const Version& version, StreamPosition last) {
    redirects_.emplace(chunks_, version.txn());
    writer_.write_merged([&](const auto& visit) { version.scan({}, Detail::all, visit); },
                         version.txn().value, last);
  }

  void write_since(uint64_t since, TxnId last, uint64_t last_seq) {
    if (since > last_seq) throw Error{store_.name(), ": has no record ", since, "; its last is ", last_seq};
    if (request_.since_history) check_history({since, request_.since_history});
    writer_.skip_through = since;
    if (since == last_seq) return;
    write_log(store_.read([&](Bundle& bundle) { return txn_of_seq(bundle, since + 1); }) - 1, last);
  }

  void write_log(TxnId after, TxnId last) {
    store_.check_pairing();
    if (last) store_.log().check_head(*store_.borrow(), last);
    redirects_.emplace(chunks_, after);
    writer_.continue_from(store_.read([&](Bundle& bundle) { return position_after(bundle, after).history; }));
    TxnId reached = after;
    HistoryId history;
    const auto has_records = [&](TxnId txn) {
      reached = txn;
      return store_.read([&](Bundle& bundle) {
        history = history_through(bundle, txn);
        return seq_after(bundle, txn) != seq_after(bundle, txn - 1);
      });
    };
    const auto speak = [&](const Record& record) {
      if (const auto* change = std::get_if<NodeChange>(&record)) writer_.write(*change);
      if (const auto* begin = std::get_if<Begin>(&record))
        writer_.begin(begin->txn.id.value, begin->txn.first_seq);
      if (std::holds_alternative<End>(record)) writer_.end(history);
    };
    if (!store_.log().replay(after, last, speak, has_records)) {
      throw Error{store_.name(), ": the records of transaction ", reached,
                  " have been folded away; start again from export --merged"};
    }
  }

  bool find_slice_holding(ChunkId chunk) {
    if (!slice_ || !slice_->spans(chunk)) slice_ = chunks_.slice_of(chunk);
    return slice_ && slice_->holds(chunk);
  }

  void describe_layout(JsonWriter& json, const Entry& entry) {
    if (!entry.is_file() || entry.attributes.origin) return;
    Layout layout{.kind = Layout::Kind::store,
                  .store = short_store_id(store_.id()),
                  .chunk = entry.chunk,
                  .extents = entry.extents};
    if (layout.chunk && !find_slice_holding(layout.chunk)) {
      if (const ChunkId replacement = redirects_->replacement_of(layout.chunk)) layout.chunk = replacement;
    }
    const bool is_stored = layout.chunk && find_slice_holding(layout.chunk);
    if (is_stored) layout.checksum = slice_->place(layout.chunk).checksum;
    if (!layout.chunk && entry.size > 0) {
      layout.checksum =
          store_.read([&](Bundle& bundle) { return find_layout_checksum(chunks_, bundle, entry); })
              .value_or(0);
    }
    write_layout(json.begin_object("layout"), layout);
    if (is_stored) ChunkLocation::of(*slice_, layout.chunk).write(json);
    json.end_object();
  }

  Store& store_;
  const ExportRequest& request_;
  Output& output_;
  ChunkReader chunks_;
  ChunkReader::SliceHandle slice_;
  std::optional<Redirects> redirects_;
  RecordWriter writer_;
};

}  // namespace

void export_stream(Store& store, const ExportRequest& request, Output& output) {
  Exporter{store, request, output}.run();
}

bool merge_stream(File input, Output& output, bool with_paths, unsigned threads) {
  ScratchTree tree{std::move(input), threads};
  if (!tree.has_records) return false;
  const auto scan = [&](const auto& visit) {
    scan_entries(tree.transaction().bundle(), {}, end_of_time, Detail::all, [&](const Entry& entry) {
      visit(entry);
      return true;
    });
  };
  RecordWriter writer{output, with_paths, RecordWriter::held_layout};
  writer.write_merged(scan, tree.last_txn, tree.position);
  writer.finish();
  return true;
}

}  // namespace sf
