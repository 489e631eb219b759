package rpc

// MayNotify reports, from its first bytes, whether a frame could be a Notice.
func MayNotify(start []byte) bool { return TypeOf(start) == "extension_ui_request" }
