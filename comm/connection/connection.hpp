#pragma once

#include <list>
#include <map>
#include <optional>
#include <unordered_map>

#include "comm/connection/flow_control.hpp"
#include "comm/connection/link_protocol.hpp"
#include "comm/connection/transfer_descriptor.hpp"
#include "comm/transport/transport.hpp"
#include "rte/net/transport_choice.hpp"

namespace libdpm::comm {

/// All that passes between this process and one peer, as a state machine without I/O. Events come in through its
/// methods and from its endpoints, and actions go out through its Owner and those endpoints.
///
///     disconnected --> connecting --> open <--> closing --> disconnected        connection.cpp
///                          |           |
///                          +-----------+--> lost --> ended
///
/// While it is open, packets arrive once each and in order (connection_packets.cpp), over the link or over a faster
/// transport that may come and go (connection_transport.cpp). Only the link's closing makes it `lost`.
class Connection final : private Endpoint::Listener, private FlowControl::Owner {
 public:
  /// Both ends of a link work out the same two sizes.
  struct Terms {
    /// A longer message goes by rendezvous.
    std::size_t eager_limit = 0;
    std::uint64_t credit_window = 0;
    /// The one that this end would move to.
    rte::TransportKind transport = rte::TransportKind::socket;
  };

  class Owner {
   public:
    /// Whether there should be a link although nothing waits to be sent.
    virtual bool wants_link() const = 0;
    /// Whether a link that is open must stay so.
    virtual bool is_in_use() const = 0;
    /// The answer is one of the three events dialled(), dial_failed() and dial_postponed(), later.
    virtual void dial() = 0;
    /// That call has not led to a link. True if it was in vain for good, so that the peer cannot be reached.
    virtual bool give_up_call(const std::string& reason) = 0;
    virtual link::Welcome welcome() const = 0;
    /// The peer has said who it is.
    virtual Terms terms() const = 0;
    virtual void linked() = 0;
    /// The link has been closed by agreement, or has not been although the peer asked.
    virtual void may_be_idle() = 0;
    /// The link has closed without agreement, or the peer has broken the protocol.
    virtual void lost(const std::string& reason) = 0;
    /// Throws an Error if it cannot.
    virtual FastEndpointPtr open_endpoint(rte::TransportKind kind, Endpoint::Listener& listener) = 0;
    virtual void throttled() = 0;
    virtual void trace(std::string_view event) const = 0;

    /// In the order sent. The packet's route is route_in(), and is the previous one's unless the header has that flag.
    virtual void deliver(const Header& header, ByteView payload) = 0;
    /// A Welcome, or a frame about jobs. It throws an Error if that is wrong.
    virtual void take_frame(const link::Frame& frame) = 0;

   protected:
    ~Owner() = default;
  };

  enum class State : std::uint8_t { disconnected, connecting, open, closing, lost, ended };

  /// If both call at once, the link stays that was dialled by the one of the two that `has_priority`.
  Connection(Owner& owner, ReceiveBudget& budget, bool has_priority)
      : owner_(owner), flow_(budget, *this), has_priority_(has_priority) {}
  Connection(const Connection&) = delete;

  State state() const { return state_; }
  bool is_open() const { return state_ == State::open; }
  bool has_link() const { return link_ != nullptr; }
  /// Nothing is open or under way, so it may be destroyed.
  bool is_dormant() const;

  // The life cycle.

  /// Dials if there is reason to, and no link.
  void reconsider();
  /// The Hello has been sent on this link.
  void dialled(LinkPtr link);
  /// Whether a call that has got through should go on. If not, it is to be dropped and reported as dial_failed().
  bool needs_call() const { return state_ == State::connecting; }
  void dial_failed(const std::string& reason);
  /// This process lacks something to dial with. The messages that wait fail with that error. The rest stays, and
  /// reconsider() tries again.
  void dial_postponed(const Error& error);
  /// The peer has called, and has shown its secret.
  void accepted(LinkPtr link);
  static void refuse(LinkPtr link, std::string reason) { send_frame(*link, link::Refusal{std::move(reason)}); }
  /// For a process's connection to itself.
  void open_at_once(LinkPtr link);
  /// Asks the peer to close the link. False if something is still under way, so that it should be called again.
  bool close_if_idle();
  /// Does nothing without a link.
  void send_frame(const link::Frame& frame);
  bool is_flushed() const { return !link_ || link_->is_flushed(); }
  /// Receives all that has already arrived.
  void drain();
  /// The peer's job has ended. Everything is closed, and each transfer fails with that error.
  void end(const Error& error);

  // Packets. None may be sent once it has ended.

  /// True if the transfer is over already. Otherwise transferred() will be called, once the payload has left and any
  /// answer has come.
  bool send(TransferDescriptor& transfer);
  /// Sends a standard message if that can be done on the spot. Otherwise nothing has happened.
  bool send_at_once(const Route& route, TrafficClass traffic_class, int tag, const Buffer& payload);
  /// Sends a copy of a packet that nobody waits for. Once it has ended, this does nothing.
  void notify(Header header, ByteView payload = {});
  /// The send completes soon, withdrawn or not.
  void withdraw(TransferDescriptor& transfer);
  /// Whether a message that has not left yet will go by rendezvous, or waits for credit that the peer withholds.
  bool may_hold(const TransferDescriptor& transfer) const {
    return has_link() && (transfer.buffer.size() > terms_.eager_limit || !flow_.may_send_payload());
  }
  /// Whether the peer has yet to fetch or drop a payload of ours.
  bool has_rendezvous_sends() const;

  const Route& route_in() const { return route_in_; }
  FlowControl& flow_control() { return flow_; }
  /// Of a message, whether its payload has come with it or not.
  static std::size_t message_size(const Header& header, ByteView payload);
  /// Answers the packet with that sequence number, with `ack` or `withdrawn`.
  void answer(std::uint32_t sequence, PacketKind kind = PacketKind::ack);
  /// Starts to bring as much of a rendezvous message as fits into the transfer's buffer, and answers it afterwards.
  /// Returns as send() does.
  bool fetch(std::uint32_t sequence, ByteView announcement, TransferDescriptor& transfer);

 private:
  enum class Sent { complete, awaiting_answer, refused };

  struct StoredPacket {
    Header header;
    Bytes payload;
  };

  /// The move to a faster transport. It starts afresh with each link.
  struct Upgrade {
    std::uint32_t attempt = 0;
    /// Until this end makes an offer. Never, once it is negative.
    std::int32_t messages_left = 0;
    bool is_connected = false;
    bool was_probed = false;
    /// The peer has said that our packets reach it there.
    bool is_ready = false;
  };

  // connection.cpp
  void closed(Endpoint& endpoint, const std::string& reason) override;
  void establish(LinkPtr link);
  void call_ended(const std::string& reason, bool is_final);
  void settle_rival();
  void take_frame(Endpoint& from, ByteView bytes);
  void take_answer_to_call(const link::Frame& frame);
  void take_close_request(const link::CloseRequest& request);
  void finish_closing(bool is_agreed);
  void resume();
  void drop_link();
  void lose(const std::string& reason);
  bool is_quiet() const;
  static void send_frame(Link& link, const link::Frame& frame, std::vector<rte::Descriptor> descriptors = {});

  // connection_packets.cpp
  void receive(Endpoint& from, const Header& header, ByteView payload) override;
  std::byte* destination_of(const Header& header) override;
  void has_room() override { send_queued(); }
  void got(std::uint32_t id) override;
  void send_credit() override;
  void throttled() override { owner_.throttled(); }
  bool may_send_now(PacketKind kind) const;
  bool put(Header header, const Buffer& payload);
  Sent transmit(TransferDescriptor& transfer);
  Sent transmit_announcement(TransferDescriptor& transfer);
  void enqueue(TransferDescriptor& transfer);
  void send_queued();
  bool send_fragments(TransferDescriptor& transfer);
  void ask_for_fragments(std::uint32_t sequence, TransferDescriptor& transfer);
  void receive_out_of_turn(Endpoint& from, const Header& header, ByteView payload);
  void take(const Header& header, ByteView payload);
  void take_control(const Header& header, ByteView payload);
  void take_answer(const Header& header);
  void take_fragment(const Header& header, ByteView payload);

  // connection_transport.cpp
  void wake_peer() override;
  void count_towards_upgrade(bool is_urgent);
  bool offer_transport();
  void take_offer(const link::TransportOffer& offer);
  void take_probe();
  void fall_back(const std::string& reason, bool tells_peer);
  void retain(const Header& header, const Buffer& payload);
  void forget_retained(std::uint32_t received);
  void count_for_receipt(std::size_t size);

  Owner& owner_;
  State state_ = State::disconnected;
  /// Where packets go: the link or the fast endpoint. Null unless it is open.
  Endpoint* out_ = nullptr;
  Terms terms_;

  // The way out.
  std::uint32_t sent_ = 0;
  Route route_out_;
  /// What waits for a link, for room or for credit. The first queue goes ahead of the second.
  HookedList<TransferDescriptor> urgent_;
  HookedList<TransferDescriptor> ordered_;
  /// Payloads that the peer has asked for in fragments. They are in `unanswered_` too.
  HookedList<TransferDescriptor> streaming_;

  // The way in.
  std::uint32_t received_ = 0;
  Route route_in_;
  /// Packets that have overtaken an earlier one.
  std::map<std::uint32_t, StoredPacket> early_;

  FlowControl flow_;
  /// Each by the sequence number of the packet that began it.
  std::unordered_map<std::uint32_t, TransferDescriptor*> unanswered_;
  std::unordered_map<std::uint32_t, TransferDescriptor*> fetching_;

  LinkPtr link_;
  /// Our call, until it is answered.
  LinkPtr calling_;
  /// The peer's call, while it is not known whether another link makes it needless.
  LinkPtr rival_;
  const bool has_priority_;
  bool is_dialling_ = false;
  bool is_unreachable_ = false;
  std::uint8_t calls_cut_off_ = 0;
  /// What our CloseRequest said.
  link::CloseRequest close_request_;

  FastEndpointPtr fast_;
  Upgrade upgrade_;
  /// Copies of what an endpoint that may lose packets has taken, until a Credit says that they have arrived.
  std::list<StoredPacket> retained_;
  std::size_t unreceipted_ = 0;
};

}  // namespace libdpm::comm
