package delayer_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/mix-basic/delayer-client-golang/delayer"
)

func TestGoAndPHPExchangeJobs(t *testing.T) {
	client := newClient(t)
	question := delayer.Message{ID: "from go", Topic: "to php", Body: "\x00\xff订单"}
	must(errorOf(client.PushContext(ctx, question, 50*time.Millisecond)))
	id, err := client.Later(ctx, 0, "Greeter@greet", map[string]int64{"n": 1<<62 + 1}, "classes")
	must(err)
	output := run(t, ".", "php", "-n", "-d", "extension="+absolute("../../../dist/delayer.so"), "testdata/reply.php", shared.url())
	expect(t, output, "greeted 4611686018427387905 in "+id)
	expect(t, both(client.BPop("to go", 30)), both(&delayer.Message{ID: "re: from go", Topic: "to go", Body: question.Body}, nil))
}

func TestAnUnchangedThinkPHPAppRunsAJobFromGo(t *testing.T) {
	if _, err := os.Stat("../../../examples/thinkphp/vendor/topthink"); err != nil {
		peer(t, "DELAYER_THINK_VENDOR", "a vendor folder with ThinkPHP and think-queue")
	}
	for _, worker := range []string{"stock", "delayer"} {
		t.Run(worker, func(t *testing.T) {
			app := exec.Command("php", "testdata/think_app.php", worker)
			app.Stderr = os.Stderr
			stdin, err := app.StdinPipe()
			must(err)
			stdout, err := app.StdoutPipe()
			must(err)
			must(app.Start())
			defer app.Wait()
			defer stdin.Close()
			lines := bufio.NewReader(stdout)
			url, err := lines.ReadString('\n')
			must(err)

			client, err := delayer.OpenThinkQueue(url)
			must(err)
			defer client.Close()
			must(errorOf(client.Later(ctx, 0, `app\job\Probe`, map[string]int{"oid": 1}, "orders")))
			must(errorOf(client.Later(ctx, 200*time.Millisecond, `app\job\Probe@quiet`, "订单 <2>", "orders")))
			stdin.Close()
			output, err := io.ReadAll(lines)
			must(err)
			for _, line := range []string{`> [{"oid":1},1,"orders","main"]`, "> 订单 <2>"} {
				if strings.Count(string(output), fmt.Sprintln(line)) != 1 {
					t.Errorf("no single %s in:\n%s", line, output)
				}
			}
		})
	}
}
