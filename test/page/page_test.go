package page

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/test/internal/lab"
)

// The steps share one cluster and one browser, and each builds on those before it.
func TestThePage(t *testing.T) {
	s := openSite(t)
	for _, step := range []struct {
		name string
		run  func(site)
	}{
		{"logging in", logsIn},
		{"verdicts", judgesEachState},
		{"a hidden tab", asksNothingWhileHidden},
		{"a queue by keyboard alone", worksByKeyboard},
		{"names that look like markup", keepsMarkupAsText},
		{"a name that a field cannot hold", editsWhatHasALineBreakInItsName},
		{"a long list", pagesAndSorts},
		{"a connection", closesAConnection},
		{"definitions", exportsAndImports},
		{"a link", showsALink},
		{"a policy and its mirrors", previewsAndMirrors},
		{"a planned failover", failsOver},
		{"the death of the node with the VIP", ridesThrough},
		{"the audit trail", showsWhoDidWhat},
		{"a user with fewer tags", offersOnlyWhatIsAllowed},
	} {
		began := time.Now()
		step.run(s)
		t.Logf("passed in %v: %s", time.Since(began).Round(time.Second/10), step.name)
	}
}

func logsIn(s site) {
	s.focusIsOn("User name")
	s.hurry()
	s.fill("User name", lab.User)
	s.fill("Password", "wrong")
	s.click("Log in")
	s.see("Login failed")
	s.logIn(lab.User, lab.Password)
	active := s.cluster.WaitActive().Name
	s.see("Safe: "+active+" is serving", "on 3 disks", "VIP "+lab.VIP4.Addr().String())
	s.seeLatestTakeover()
}

// seeLatestTakeover goes by agentctl, since a node whose swap was slow may have needed a second epoch.
func (s site) seeLatestTakeover() {
	s.t.Helper()
	var history control.History
	s.cluster.WaitFor("a takeover to be recorded", func() bool {
		must(s.t, json.Unmarshal([]byte(s.ctl("history", "--json")), &history))
		return len(history.Takeovers) > 0
	})
	latest := history.Takeovers[len(history.Takeovers)-1]
	s.until(`(...texts) => texts.every(text => document.querySelector('.timeline').textContent.includes(text))`,
		latest.To, latest.Reason, fmt.Sprintf("Epoch %d ·", latest.Epoch))
}

func worksByKeyboard(s site) {
	enter := func(name string) {
		s.t.Helper()
		s.tabTo(name)
		s.press(kb.Enter)
	}
	enter("Queues")
	enter("Add a queue")
	s.focusIsOn("Name")
	s.press("typed" + kb.Enter)
	s.closed()
	s.focusIsOn("Add a queue")

	s.tabTo("typed")
	_, channel := s.connect("")
	s.declare(channel, "earlier", 0)
	s.declare(channel, "typed", 7)
	s.seeRow("typed", "7")
	s.focusIsOn("typed")
	s.press(kb.Enter)

	enter("Purge")
	s.see("7 messages")
	s.focusIsOn("Cancel")
	s.press(kb.Escape)
	s.closed()
	s.focusIsOn("Purge")
	s.press(kb.Enter)
	enter("Purge the queue")
	s.closed()
	if listed := s.ctl("list_queues", "name", "messages"); !strings.Contains(listed, "typed\t0") {
		s.t.Errorf("after the purge there is\n%s", listed)
	}
}

func keepsMarkupAsText(s site) {
	const queue, exchange, payload = `<img src=x onerror=alert(1)>/#?%2F&"`, `<b>x</b>`, `<script>alert(2)</script><u>`
	noElements := func() { s.until(`() => !document.querySelector('body :is(img[src=x], b, u, script)')`) }
	s.follow("Exchanges")
	s.click("Add an exchange")
	s.fill("Name", exchange)
	s.confirm("Add the exchange")
	s.follow(exchange)
	s.click("Add a binding")
	s.fill("To", queue)
	s.fill("Routing key", payload)
	s.click("Bind")
	s.see("no queue", queue) // the server's reason

	_, channel := s.connect("")
	s.declare(channel, queue, 0)
	s.declare(channel, "..", 0)
	s.confirm("Bind")
	s.click("Publish")
	s.fill("Routing key", payload)
	s.fill("Payload", payload)
	s.confirm("Publish")
	s.follow(queue)
	s.click("Get messages")
	s.click("Get")
	s.until(`payload => scope.querySelector('pre')?.textContent === payload`, payload)
	noElements()
	s.confirm("Close")

	s.click("Unbind " + exchange + " " + payload)
	s.confirm("Unbind")
	s.seeNo(payload)
	s.click("Delete")
	s.confirm("Delete the queue")
	s.seeRow("typed")
	s.seeNo(queue)
	s.follow("..")
	s.see("Use agentctl")
	s.seeNo("Purge")
}

func editsWhatHasALineBreakInItsName(s site) {
	const name = "two\nlines"
	s.ctl("add_vhost", name)
	s.follow("Virtual hosts")
	s.click("Edit " + name)
	s.fill("Description", "edited")
	s.confirm("Save")
	if listed := s.ctl("list_vhosts", "-s", "name", "description"); !strings.Contains(listed, `two\nlines`+"\tedited\n") {
		s.t.Fatalf("after the edit there is\n%s", listed)
	}
	s.ctl("delete_vhost", name, "--yes")
}

func pagesAndSorts(s site) {
	_, channel := s.connect("")
	for i := range 60 {
		s.declare(channel, fmt.Sprintf("many.%02d", i), i/59*3)
	}
	s.follow("Queues")
	s.fill("Filter by name", "many")
	s.see("1–50 of 60 queues")
	s.click("Next")
	s.see("51–60 of 60 queues", "many.59")
	s.click("Ready")
	s.until(`() => document.querySelector('tbody a').text === 'many.59' && scope.innerText.includes('1–50')`)
}

func closesAConnection(s site) {
	conn, channel := s.connect("<i>worker</i>")
	must(s.t, channel.Qos(17, 0, false))
	_, err := channel.Consume("earlier", "the consumer", false, false, false, false, nil)
	must(s.t, err)
	s.follow("Queues")
	s.follow("earlier")
	s.seeRow("the consumer", "17")
	s.follow("Connections")
	s.seeRow("<i>worker</i>", lab.User)
	s.click(conn.LocalAddr().String())
	s.seeRow("1", "17")
	s.click("Disconnect")
	s.confirm("Disconnect")
	s.cluster.WaitFor("the client to be disconnected", conn.IsClosed)
}

func exportsAndImports(s site) {
	dir := s.t.TempDir()
	_, err := chromedp.CallBrowser(s.ctx, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: dir})
	must(s.t, err)
	s.follow("Definitions")
	s.click("Export to a file")
	s.confirm("Export")
	var exported []byte
	s.cluster.WaitFor("the download", func() bool {
		exported, _ = os.ReadFile(filepath.Join(dir, "warren-definitions.json"))
		return strings.Contains(string(exported), `"earlier"`)
	})

	s.click("Import a file")
	s.upload(`{"queues": [{"name": "astray", "vhost": "nowhere"}]}`)
	s.see("cannot be imported", "astray")
	s.upload(strings.Replace(string(exported), `"earlier"`, `"imported"`, 1))
	s.seeRow("queue", "1")
	if strings.Contains(s.ctl("list_queues"), "imported") {
		s.t.Fatal("the preview has imported the file")
	}
	s.confirm("Import")
	s.follow("Queues")
	s.seeRow("imported")
}

func (s site) upload(content string) {
	s.t.Helper()
	file := filepath.Join(s.t.TempDir(), "definitions.json")
	must(s.t, os.WriteFile(file, []byte(content), 0o600))
	s.do(chromedp.SetUploadFiles(chromedp.CSS("input[type=file]"), []string{file}))
}

func showsALink(s site) {
	s.ctl("set_parameter", "shovel", "<b>east", `{"src-uri": "amqp://app:hunter2@", "src-queue": "<i>absent", "src-predeclared": true, "dest-uri": "amqp://"}`)
	s.follow("Links")
	s.seeRow("<b>east", "Down", "source amqp:///%2F: NOT_FOUND - no queue '<i>absent' in vhost '/'")
	s.seeNo("hunter2")
	s.click("Restart <b>east")
	s.see("The link is connecting again.")
	s.ctl("pause_link", "shovel", "<b>east")
	s.seeRow("<b>east", "Paused")
	s.ctl("delete_shovel", "<b>east")
	s.see("There are no shovels.")
}

func previewsAndMirrors(s site) {
	active := s.cluster.WaitActive()
	mirror, late := s.cluster.Others(active)[0].Name, s.cluster.Others(active)[1].Name
	s.ctl("mode", "active-active")
	s.follow("Policies")
	s.click("Add a policy")
	s.fill("Name", "pair")
	s.fill("Pattern", `^many\.5[789]`)
	s.choose("Mirroring", "On named nodes")
	s.fill("Nodes", active.Name+", "+mirror)
	s.see("3 queues would move", "fewer copies")
	s.seeRow("many.59", active.Name+", "+mirror+"fewer copies")
	if policies := s.ctl("list_policies"); strings.Contains(policies, "pair") {
		s.t.Fatalf("the preview has saved\n%s", policies)
	}
	s.confirm("Save the policy")
	s.follow("Queues")
	s.fill("Filter by name", "many.59")
	s.seeRow("many.59", "running", mirror)

	s.follow("Policies")
	s.click("Edit pair")
	s.choose("Mirroring", "On all nodes")
	s.choose("A new mirror gets its copy", "When asked, or once the older messages are consumed")
	s.confirm("Save the policy")
	s.follow("Queues")
	s.fill("Filter by name", "many.59")
	s.follow("many.59")
	s.seeRow(late, "waiting for a sync")
	s.click("Sync")
	s.see("copied to " + late)
	s.confirm("Start the sync")
	s.seeRow(late, "in sync")
	s.click("Move")
	s.choose("Next master", late+", in sync")
	s.confirm("Move the queue")

	s.follow("Cluster")
	s.see("Safe:", "master of 2 queues", "master of 1 queue")
	s.seeNo("moving")
	s.click("Rebalance")
	s.see("1 queue would move")
	s.confirm("Rebalance")
	s.until(`() => scope.innerText.split('master of 1 queue').length === 4`)
	s.ctl("mode", "active-passive")
}

func failsOver(s site) {
	from := s.cluster.WaitHealthy()
	to := s.cluster.Others(from)[1].Name
	s.see("Safe: " + from.Name + " is serving")
	s.click("Fail over")
	s.choose("Next active", to)
	s.see("the VIP to "+to, "must reconnect")
	s.until(`() => { // a request that is left waiting would be sent again when its connection is found dead
		const send = fetch;
		window.failovers = [];
		window.fetch = (url, options) => (url.endsWith('failover') && failovers.push(options.signal), send(url, options));
		return true;
	}`)
	s.confirm("Fail over")
	s.until(`() => failovers.length === 1 && failovers[0].aborted`)
	s.see("Safe: " + to + " is serving")
	s.seeLatestTakeover()

	s.click("Put on standby " + from.Name)
	s.confirm("Put on standby")
	s.see(from.Name + " is on standby, and will not")
	s.click("End standby " + from.Name)
	s.confirm("End standby")
	s.seeNo("will not become active")
}

// Maintenance holds the takeover back, so that the page is without a node for as long as the test needs.
func ridesThrough(s site) {
	dead := s.cluster.WaitHealthy()
	s.click("Start maintenance")
	s.confirm("Start maintenance")
	s.see("In maintenance")
	s.follow("Queues")
	s.seeRow("earlier")
	s.click("Add a queue")
	s.fill("Name", "half typ")

	dead.PowerOff()
	s.until(`() => document.querySelector('.notice').innerText.includes('Reconnecting') && document.querySelector('.brief').innerText.includes('Unknown') && document.querySelector('.stale table') !== null`)
	survivor := s.cluster.Others(dead)[0]
	s.cluster.WaitFor("maintenance to end", func() bool {
		_, err := survivor.Ctl("maintenance", "off")
		return err == nil
	})
	heir := s.cluster.WaitActive(dead).Name
	s.until(`() => !document.querySelector('.notice').innerText && document.querySelector('.brief').innerText.includes('Degraded')`)
	s.press("ed" + kb.Enter)
	s.closed()
	s.seeRow("half typed")
	s.follow("Cluster")
	s.see("Degraded: "+heir+" is serving", dead.Name+" is unreachable")
	s.seeLatestTakeover()
}

func showsWhoDidWhat(s site) {
	s.follow("Audit trail")
	s.fill("Filter by any text", "purge")
	s.seeRow(lab.User, "purge queue", "done")
	s.seeNo("fail over")
}

func offersOnlyWhatIsAllowed(s site) {
	s.follow("Virtual hosts")
	s.click("Add a virtual host")
	s.fill("Name", "shop")
	s.confirm("Save")
	s.follow("Users")
	s.click("Add a user")
	s.fill("Name", "watcher")
	s.fill("Password", "looking")
	s.fill("Tags", "monitoring")
	s.confirm("Add the user")
	s.click("Set permissions")
	s.choose("Virtual host", "shop")
	s.fill("Read", "^only")
	s.confirm("Save")
	s.seeRow("shop", "^only")

	s.click("Log out")
	s.see("Log in as a user") // which only a fresh page says
	s.hurry()
	s.logIn("watcher", "looking")
	s.see("Degraded:")
	s.seeNo("Fail over", "standby", "maintenance", "Users", "Audit trail")
	s.follow("Policies")
	s.see("There are none")
	s.seeNo("Add a policy")

	s.ctl("set_user_tags", "watcher", "management")
	s.ctl("change_password", "watcher", "another")
	s.see("Your session has ended")
	s.logIn("watcher", "another")
	s.see("Policies")
	s.seeNo("Cluster", "Degraded")
}
