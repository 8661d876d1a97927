package wire

import "fmt"

// Method is a pointer to one of this package's method structs. Its []byte
// fields alias the frame that it was decoded from.
type Method interface {
	id() MethodID
	// fields visits the arguments in wire order, to encode or to decode them.
	// A new(T) stands for a reserved argument.
	fields(c *codec)
}

// MethodID holds a class number in its high half and a method number in its low half.
type MethodID uint32

// IDOf returns the numbers of a method.
func IDOf(m Method) MethodID { return m.id() }

// Class returns the class number.
func (id MethodID) Class() uint16 { return uint16(id >> 16) }

// String returns the protocol's name for the method, such as "basic.get-ok".
func (id MethodID) String() string {
	if known, ok := methods[id]; ok {
		return known.name
	}
	return fmt.Sprintf("method %d.%d", id.Class(), uint16(id))
}

type definition struct {
	name  string
	blank func() Method
}

func define[T any, P interface {
	*T
	Method
}](name string) definition {
	return definition{name, func() Method { return P(new(T)) }}
}

func byID(all ...definition) map[MethodID]definition {
	index := make(map[MethodID]definition, len(all))
	for _, d := range all {
		index[d.blank().id()] = d
	}
	return index
}

var methods = byID(
	define[ConnectionStart]("connection.start"),
	define[ConnectionStartOk]("connection.start-ok"),
	define[ConnectionSecure]("connection.secure"),
	define[ConnectionSecureOk]("connection.secure-ok"),
	define[ConnectionTune]("connection.tune"),
	define[ConnectionTuneOk]("connection.tune-ok"),
	define[ConnectionOpen]("connection.open"),
	define[ConnectionOpenOk]("connection.open-ok"),
	define[ConnectionClose]("connection.close"),
	define[ConnectionCloseOk]("connection.close-ok"),
	define[ConnectionBlocked]("connection.blocked"),
	define[ConnectionUnblocked]("connection.unblocked"),
	define[ConnectionUpdateSecret]("connection.update-secret"),
	define[ConnectionUpdateSecretOk]("connection.update-secret-ok"),
	define[ChannelOpen]("channel.open"),
	define[ChannelOpenOk]("channel.open-ok"),
	define[ChannelFlow]("channel.flow"),
	define[ChannelFlowOk]("channel.flow-ok"),
	define[ChannelClose]("channel.close"),
	define[ChannelCloseOk]("channel.close-ok"),
	define[AccessRequest]("access.request"),
	define[AccessRequestOk]("access.request-ok"),
	define[ExchangeDeclare]("exchange.declare"),
	define[ExchangeDeclareOk]("exchange.declare-ok"),
	define[ExchangeDelete]("exchange.delete"),
	define[ExchangeDeleteOk]("exchange.delete-ok"),
	define[ExchangeBind]("exchange.bind"),
	define[ExchangeBindOk]("exchange.bind-ok"),
	define[ExchangeUnbind]("exchange.unbind"),
	define[ExchangeUnbindOk]("exchange.unbind-ok"),
	define[QueueDeclare]("queue.declare"),
	define[QueueDeclareOk]("queue.declare-ok"),
	define[QueueBind]("queue.bind"),
	define[QueueBindOk]("queue.bind-ok"),
	define[QueuePurge]("queue.purge"),
	define[QueuePurgeOk]("queue.purge-ok"),
	define[QueueDelete]("queue.delete"),
	define[QueueDeleteOk]("queue.delete-ok"),
	define[QueueUnbind]("queue.unbind"),
	define[QueueUnbindOk]("queue.unbind-ok"),
	define[BasicQos]("basic.qos"),
	define[BasicQosOk]("basic.qos-ok"),
	define[BasicConsume]("basic.consume"),
	define[BasicConsumeOk]("basic.consume-ok"),
	define[BasicCancel]("basic.cancel"),
	define[BasicCancelOk]("basic.cancel-ok"),
	define[BasicPublish]("basic.publish"),
	define[BasicReturn]("basic.return"),
	define[BasicDeliver]("basic.deliver"),
	define[BasicGet]("basic.get"),
	define[BasicGetOk]("basic.get-ok"),
	define[BasicGetEmpty]("basic.get-empty"),
	define[BasicAck]("basic.ack"),
	define[BasicReject]("basic.reject"),
	define[BasicRecoverAsync]("basic.recover-async"),
	define[BasicRecover]("basic.recover"),
	define[BasicRecoverOk]("basic.recover-ok"),
	define[BasicNack]("basic.nack"),
	define[ConfirmSelect]("confirm.select"),
	define[ConfirmSelectOk]("confirm.select-ok"),
	define[TxSelect]("tx.select"),
	define[TxSelectOk]("tx.select-ok"),
	define[TxCommit]("tx.commit"),
	define[TxCommitOk]("tx.commit-ok"),
	define[TxRollback]("tx.rollback"),
	define[TxRollbackOk]("tx.rollback-ok"),
)
