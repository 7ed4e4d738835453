package console

func init() {
	route("GET /rejects", (*visit).rejects)
	route("POST /rejects", (*visit).settleSelection)
	route("GET /rejects/{id}", (*visit).reject)
	route("POST /rejects/{id}", (*visit).settleOne)
	route("GET /conflicts", (*visit).conflicts)
}
