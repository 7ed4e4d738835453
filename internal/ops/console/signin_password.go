package console

import (
	"hash/maphash"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/satchel/satchel/internal/headoffice/office"
)

func (req *request) signInByPassword(name, password string) error {
	begun, err := req.checkPassword(name, password)
	if err != nil {
		return explainRefusal(err)
	}
	return req.finishSignIn(begun, "by password")
}

// checkPassword begins a session if the password is right, unless too many have been tried.
func (req *request) checkPassword(name, password string) (office.Session, error) {
	limiter := &req.console.passwordLimiter
	if !limiter.allow(name) {
		return office.Session{}, pageError{http.StatusTooManyRequests,
			"Too many passwords have been tried for that name. Wait a minute, and try again."}
	}
	limiter.hashing.Lock()
	begun, err := req.hub.Accounts.SignInByPassword(req.ctx, name, password)
	limiter.hashing.Unlock()
	if err != nil {
		return office.Session{}, req.auditRefusal(name, "by password", err)
	}
	return begun, nil
}

// passwordLimiter slows the guessing of passwords. Names share a fixed number of rate limiters,
// so that made-up names take no memory, and behave like real ones.
type passwordLimiter struct {
	// hashing lets one password be hashed at a time. That is slow by design, and must
	// leave the other processors to the hub.
	hashing sync.Mutex

	mutex    sync.Mutex
	limiters [4096]*rate.Limiter
}

// A name may be tried attemptsAtOnce times, and then once in attemptEvery.
const (
	attemptsAtOnce = 10
	attemptEvery   = 15 * time.Second
)

var limiterSeed = maphash.MakeSeed()

// allow counts an attempt under a name, and reports whether it may be made.
func (l *passwordLimiter) allow(name string) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	at := maphash.String(limiterSeed, strings.ToLower(name)) % uint64(len(l.limiters))
	if l.limiters[at] == nil {
		l.limiters[at] = rate.NewLimiter(rate.Every(attemptEvery), attemptsAtOnce)
	}
	return l.limiters[at].Allow()
}
