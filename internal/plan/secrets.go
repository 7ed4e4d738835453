package plan

import (
	"regexp"
	"strings"

	"github.com/satchel/satchel/internal/schema"
	"github.com/satchel/satchel/internal/value"
)

// Secret is what a column seems to hold, by its name and type. It is a guess, and
// so only ever a reason to keep a column back.
type Secret string

// The kinds of Secret. A column that seems harmless has none.
const (
	Credential Secret = "a credential"
	Identifier Secret = "a card, bank or identity number"
)

var (
	wordStart = regexp.MustCompile(`([\p{Ll}\pN])(\p{Lu})`)
	separator = regexp.MustCompile(`[^\pL\pN]+`)

	credential = regexp.MustCompile(`password|passwd|passphrase|passcode|(secret|token|credential)s?(_|\d|$)|` +
		`(^|_)(pwd|pw|salt|t?otp|hotp|jwt|cookie|bcrypt|scrypt|argon2|pbkdf2|ciphertext|encrypted|mnemonic|bearer|nonce)s?(_|\d|$)|` +
		`(^|_)pass(_?(hash|digest|enc|md5|sha\d*))?$|` +
		`(api|access|priv(ate)?|secret|signing|encryption|session|auth|activation|(^|_)act|reset|master|license|hashed|hmac|invite|` +
		`invitation|confirm(ation)?|verification|login|app|consumer|client)_?keys?(_|$)|` +
		`(remember|activation|reset|confirmation|session|auth|login|invit(e|ation))_?(digest|hash)$|` +
		`(^|_)key_(hash|digest)$|(recovery|backup|reset|activation|verification|confirmation|auth|access)_?codes?(_|$)|` +
		`session_?(data|state)|security_?(answer|stamp)|code_verifier|connection_?string|(mfa|2fa|two_factor)_(key|seed)`)
	// These are secrets even as numbers.
	pin        = regexp.MustCompile(`(^|_)(pin(_?(code|hash|digest))?|passcode|password)$`)
	identifier = regexp.MustCompile(`(^|_)(ssn|iban|cvv2?|cvc2?|card_pan)(_|$)|^pan$|(credit|debit)_?card$|` +
		`(^|_)(card|cc|credit_?card|account|acct|routing|passport|social_security|insurance|nhs|ni|tax)_?(number|num|no)(_|$)|` +
		`bank_?account$|sort_?code$|card_security_code|national_?id(_?number)?$`)
	// These end as if they were about something else.
	secretID  = regexp.MustCompile(`(^|_)(national|tax|taxpayer)_id$`)
	sessionID = regexp.MustCompile(`(^|_)sess(ion)?_?id$`)

	// A name that starts or ends so is about a secret: is_secret, password_changed_at.
	question = regexp.MustCompile(`^(is|has|use|uses|needs|must|require|requires)_`)
	about    = regexp.MustCompile(`_(at|on|date|time|id|type|count|length|expires|expiry|expiration|changed|required|enabled)$`)
)

// Words spells a name in lower case, with _ between its words.
func Words(name string) string {
	return strings.ToLower(separator.ReplaceAllString(wordStart.ReplaceAllString(name, "${1}_$2"), "_"))
}

// SecretIn returns what a column seems to hold that nodes should not have, or "".
func SecretIn(c schema.Column) Secret {
	name := Words(c.Name)
	number := c.Affinity == value.Integer || c.Affinity == value.Real
	switch {
	case question.MatchString(name), strings.HasPrefix(strings.ToUpper(c.Type), "BOOL"):
		return ""
	case identifier.MatchString(name) && !about.MatchString(name), secretID.MatchString(name) && !number:
		return Identifier
	case pin.MatchString(name):
		return Credential
	case !number && (sessionID.MatchString(name) || credential.MatchString(name) && !about.MatchString(name)):
		return Credential
	}
	return ""
}
