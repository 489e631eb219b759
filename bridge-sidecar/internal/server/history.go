package server

func (s *Server) historyRoutes() []route { return nil }
