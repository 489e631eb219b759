package server

import (
	"cmp"
	"context"
	"net/http"
	"strconv"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/credentials"
)

// route is an HTTP route and the least role that may use it. A handler's error becomes the response,
// unless the handler has begun one.
type route struct {
	pattern string
	minRole credentials.Role
	handle  handler
}

func (s *Server) routes() http.Handler {
	const observer, writer, manager = credentials.Observer, credentials.Writer, credentials.Manager
	e := s.Engine
	routes := append([]route{
		{"GET " + protocol.PathState, observer, s.getState},
		{"GET " + protocol.PathRecords, observer, s.getRecords},
		{"GET " + protocol.PathTurns, observer, jsonHandler(s.getTurns)},
		{"GET " + protocol.PathTurns + "/{number}", observer, jsonHandler(s.getTurn)},
		{"GET " + protocol.PathSubmissions + "/{name}", observer, jsonHandler(s.getSubmission)},
		{"GET " + protocol.PathActions, observer, jsonHandler(s.getActions)},
		{"POST " + protocol.PathTurns, writer, jsonBodyHandler(e.Submit)},
		{"POST " + protocol.PathAbort, writer, jsonBodyHandler(e.Abort)},
		{"POST " + protocol.PathAnswer, writer, jsonBodyHandler(e.Answer)},
		{"POST " + protocol.PathFence, writer, s.postFence},
		{"POST " + protocol.PathRevert, writer, jsonBodyHandler(s.revert)},
		{"POST " + protocol.PathRelease, writer, controlHandler[protocol.Release](s)},
		{"POST " + protocol.PathClose, writer, controlHandler[protocol.Close](s)},
		{"POST " + protocol.PathOpen, writer, controlHandler[protocol.Open](s)},
		{"POST " + protocol.PathArchive, writer, controlHandler[protocol.Archive](s)},
		{"POST " + protocol.PathFetch, writer, jsonHandler(s.postFetch)},
		{"PUT " + protocol.PathSettings, manager, jsonBodyHandler(e.Configure)},
		{"POST " + protocol.PathSuspend, manager, jsonBodyHandler(e.Suspend)},
		{"DELETE " + protocol.PathSuspend, manager, jsonHandler(s.deleteSuspend)},
		{"POST " + protocol.PathContainerExit, manager, jsonBodyHandler(e.ReportContainerExit)},
		{"/", observer, func(_ http.ResponseWriter, r *http.Request) error {
			return protocol.Errorf(protocol.CodeNotFound, "this bridge has no route %.16s %.120q", r.Method, r.URL.Path)
		}},
	}, s.historyRoutes()...)
	routes = append(routes, s.snapshotRoutes()...)
	routes = append(routes, s.workspaceRoutes()...)

	mux := http.NewServeMux()
	mux.HandleFunc("GET "+protocol.PathAttach, s.attach)
	for _, route := range routes {
		mux.Handle(route.pattern, s.authorize(route))
	}
	return mux
}

// controlHandler serves a route that stands for one of the writer's messages.
func controlHandler[T any, M interface {
	*T
	protocol.Message
}](s *Server) handler {
	return jsonBodyHandler(func(ctx context.Context, message T) (protocol.State, error) {
		return s.Engine.Control(ctx, M(&message))
	})
}

// revertRequest tells a missing turn from turn 0, which leaves the whole conversation behind.
type revertRequest struct {
	protocol.Revert
	Turn *protocol.TurnNumber `json:"turn"`
}

func errRevertNeedsTurn() error {
	return protocol.Errorf(protocol.CodeBadRequest, `a revert needs "turn": a turn's number, or 0 for the start`)
}

func (s *Server) revert(ctx context.Context, request revertRequest) (protocol.State, error) {
	if request.Turn == nil {
		return protocol.State{}, errRevertNeedsTurn()
	}
	request.Revert.Turn = *request.Turn
	return s.Engine.Control(ctx, &request.Revert)
}

func (s *Server) postFence(w http.ResponseWriter, r *http.Request) error {
	return jsonBodyHandler(func(ctx context.Context, request protocol.FenceRequest) (protocol.State, error) {
		var token string
		if request.RevokeToken {
			token = bearer(r)
			if s.Credentials == nil || s.roleOf(token) != credentials.Writer || s.Credentials.IsGateway(token) {
				return protocol.State{}, protocol.Errorf(protocol.CodeBadRequest, "revokeToken revokes the token of the call, which must be the writer's")
			}
			defer s.endRevokedGrants()
		}
		return s.Engine.Fence(ctx, request.Generation, token)
	})(w, r)
}

func (s *Server) postFetch(r *http.Request) (protocol.Fetched, error) {
	return s.Engine.Fetch(r.Context())
}

func (s *Server) deleteSuspend(r *http.Request) (protocol.State, error) {
	return s.Engine.CancelSuspend(r.Context())
}

func (s *Server) getSubmission(r *http.Request) (protocol.Turn, error) {
	return s.Engine.Submission(r.Context(), r.PathValue("name"))
}

func (s *Server) getTurns(r *http.Request) (protocol.TurnPage, error) {
	after, afterErr := queryNumber(r, "after")
	limit, limitErr := pageSize(r)
	if err := cmp.Or(afterErr, limitErr); err != nil {
		return protocol.TurnPage{}, err
	}
	return s.Engine.Turns(r.Context(), protocol.TurnNumber(after), limit)
}

func (s *Server) getTurn(r *http.Request) (protocol.Turn, error) {
	number, err := strconv.ParseInt(r.PathValue("number"), 10, 64)
	if err != nil || number < 1 {
		return protocol.Turn{}, protocol.Errorf(protocol.CodeBadRequest, "%.40q is not a turn's number", r.PathValue("number"))
	}
	return s.Engine.Turn(r.Context(), protocol.TurnNumber(number))
}
