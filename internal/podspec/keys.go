package podspec

// KeysAddress is where `pi-bridge keys` listens in the pod.
const KeysAddress = "127.0.0.1:7417"
